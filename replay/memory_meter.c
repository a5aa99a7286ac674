// Follows buffers from the entries that create them to those that free them.
#include "replay/memory_meter.h"

#include <math.h>
#include <string.h>

#include "base/arithmetic.h"
#include "recorder/slots.h"

typedef struct LiveBuffer {
  double *bytes_in_use;  // Its core's.
  double bytes;
} LiveBuffer;

static void release_buffer(void *value) {
  LiveBuffer *buffer = value;
  *buffer->bytes_in_use -= buffer->bytes;
  free(buffer);
}

void memory_meter_init(MemoryMeter *meter) {
  *meter = (MemoryMeter){.buffers = {.release = release_buffer}};
}

static Status *add_buffer(MemoryMeter *meter, int64_t core, int64_t handle, int64_t bytes) {
  double *in_use = map_slot(&meter->bytes_in_use, core, sizeof *in_use);
  LiveBuffer *buffer = in_use ? malloc(sizeof *buffer) : NULL;
  if (!buffer) return status_out_of_memory();
  *buffer = (LiveBuffer){in_use, (double)max_i64(bytes, 0)};
  *in_use += buffer->bytes;
  return handles_put(&meter->buffers, handle, buffer);
}

static Status *add_outputs(MemoryMeter *meter, const RequestEntry *request, Arrays results) {
  const LaunchRequest *launch = request->launch;
  IdRange outputs = entry_created_handles(request);
  if ((size_t)outputs.count != results.count * launch->n_core_id) return NULL;
  for (size_t i = 0; i < (size_t)outputs.count; i++) {
    TRY(add_buffer(meter, launch->core_id[i / results.count], outputs.first + (int64_t)i,
                   results.at[i % results.count].bytes));
  }
  return NULL;
}

static bool is_on_the_host(const AllocateRequest *alloc) {
  return alloc->memory_kind && strstr(alloc->memory_kind, "host");
}

static void note_peak(MemoryMeter *meter, int64_t core, const ProgramSummary *program) {
  const double *in_use = map_get_id(&meter->bytes_in_use, core);
  double temporary = program ? (double)program->temporary_bytes : 0;
  meter->peak_bytes = fmax(meter->peak_bytes, (in_use ? *in_use : 0) + temporary);
}

Status *memory_meter_add_entry(MemoryMeter *meter, const EntryRow *row, const RequestEntry *request,
                               const ProgramSummary *program) {
  handles_follow_frees(&meter->buffers, request);
  if (row->status != STATUS_OK) return NULL;
  EntryKind kind = entry_kind(request);
  if (kind == ENTRY_ALLOC && !is_on_the_host(request->alloc)) {
    TRY(add_buffer(meter, row->core, row->id, row->bytes));
    note_peak(meter, row->core, NULL);
  } else if (kind == ENTRY_EXECUTE) {
    note_peak(meter, row->core, program);
  } else if (kind == ENTRY_LAUNCH && program) {
    TRY(add_outputs(meter, request, program->results));
    for (size_t i = 0; i < request->launch->n_core_id; i++) {
      note_peak(meter, request->launch->core_id[i], program);
    }
  }
  return NULL;
}

void memory_meter_add_call(MemoryMeter *meter, const CallRow *row) {
  handles_follow_call(&meter->buffers, row);
}

void memory_meter_destroy(MemoryMeter *meter) {
  handles_clear(&meter->buffers);
  map_clear(&meter->bytes_in_use, free);
}
