// Checks, salvages, summarises, exports, cuts and replays a trace, and has it answer its own
// replay.
#include <limits.h>

#include "api/schemes.h"
#include "fuzz/bounds.h"
#include "fuzz/sandbox.h"
#include "fuzz/target.h"
#include "recorder/check.h"
#include "recorder/rebuild.h"
#include "recorder/salvage.h"
#include "replay/answers/extract/reproducer.h"
#include "replay/answers/extract/specimen.h"
#include "replay/replayer.h"
#include "replay/report/events.h"
#include "replay/report/overview.h"

#define SIMULATOR "sim://v5e-8?numerics=exact&" BOUNDED_OPTIONS

static void accept_damage(UNUSED void *context, Status *damage) {
  may_fail(damage);
}

static Status *check(Trace *trace) {
  return trace_check(trace, accept_damage, NULL);
}

static Status *salvage(UNUSED Trace *trace) {
  char copy[PATH_MAX];
  snprintf(copy, sizeof copy, "%s.salvaged", sandbox_path());
  TRY(trace_salvage(sandbox_path(), copy, true, &(Salvaged){0}));
  must_be_sound(copy);
  return NULL;
}

static Status *summarise(UNUSED Trace *trace) {
  Overview overview;
  Status *status = overview_make(sandbox_path(), (Progress){0}, &overview);
  if (!status) json_decref(overview_json(&overview));
  if (!status) status = overview_write(&overview, sandbox_sink());
  overview_destroy(&overview);
  return status;
}

static Status *export(Trace *trace) {
  EventWriter writer = {sandbox_sink()};
  events_begin(&writer);
  TRY(events_add_trace(&writer, trace, "input", 0));
  events_end(&writer);
  return NULL;
}

static Status *discard_message(UNUSED void *context, const TraceMessage *message) {
  if (message->wire.size) fwrite(message->wire.data, 1, message->wire.size, sandbox_sink());
  return NULL;
}

static Status *rebuild(Trace *trace) {
  return trace_rebuild(trace, discard_message, NULL);
}

static Status *keep_last_run(void *id, const EntryRow *row) {
  if (row->program != NO_VALUE) *(int64_t *)id = row->id;
  return NULL;
}

static Status *open_simulator(void *opened, Driver **driver) {
  TRY(driver_open(SIMULATOR, opened));
  *driver = *(Driver **)opened;
  return NULL;
}

static Status *extract(Trace *trace, bool as_files) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s.extracted", sandbox_path());
  int64_t id = 0;
  TRY(trace_scan(trace, &(TraceVisitor){keep_last_run, .context = &id}));
  Provenance provenance;
  Driver *driver = NULL;
  Status *status = provenance_read(trace, id, &provenance);
  if (!status && as_files) {
    status =
        specimen_gather(&provenance, (Workshop){open_simulator, &driver, path}, &(Specimen){0});
  } else if (!status) {
    status = reproducer_write(&provenance, path, true, &(int64_t){0});
    if (!status) must_be_sound(path);
  }
  driver_destroy(driver);
  arena_release(&provenance.arena);
  return status;
}

static Status *extract_trace(Trace *trace) {
  return extract(trace, false);
}

static Status *extract_files(Trace *trace) {
  return extract(trace, true);
}

static Status *replay_on(Trace *trace, const char *uri) {
  Driver *driver = NULL;
  TRY(driver_open(uri, &driver));
  ReplayOptions options = {.verify = true, .tolerances = tolerances_default()};
  ReplayResult result = {0};
  Status *status = replay_trace(trace, driver, &options, &result);
  status_free(result.first.difference);
  driver_destroy(driver);
  return status;
}

static Status *replay(Trace *trace) {
  return replay_on(trace, SIMULATOR);
}

static Status *answer(Trace *trace) {
  char uri[PATH_MAX];
  bool simulates = trace_info(trace)->row_count[TABLE_ENTRIES] % 2;
  snprintf(uri, sizeof uri, "trace://%s%s", sandbox_path(),
           simulates ? "?miss=sim&" BOUNDED_OPTIONS : "");
  return replay_on(trace, uri);
}

// No verb relies on another to have refused a trace, so each gets it whatever the others said.
static Status *(*const uses[])(Trace *) = {check,         salvage,       summarise, export, rebuild,
                                           extract_trace, extract_files, replay,    answer};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  bounds_start_input();
  must_write(sandbox_path(), (Bytes){data, size});
  Trace *trace = NULL;
  may_fail(trace_open(sandbox_path(), &trace));
  for (size_t i = 0; trace && i < COUNT_OF(uses); i++) {
    may_fail(uses[i](trace));
  }
  trace_close(trace);
  return 0;
}
