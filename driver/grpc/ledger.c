// Follows buffers from allocation to release, and passes refusals on to their dependants.
#include "driver/grpc/ledger.h"

#include <inttypes.h>
#include <stdlib.h>

#include "driver/shape.h"

typedef struct Line {
  int64_t size;
  Status *unsent;     // Why the server never heard of this id.
  Status *unwritten;  // Why the last write to this buffer never happened.
} Line;

static void free_line(void *value) {
  Line *line = value;
  if (!line) return;
  status_free(line->unsent);
  status_free(line->unwritten);
  free(line);
}

void ledger_clear(Ledger *ledger) {
  map_clear(&ledger->lines, free_line);
}

// NULL without memory.
static Line *find_or_add(Ledger *ledger, int64_t id) {
  Line *line = map_get_id(&ledger->lines, id);
  if (line) return line;
  line = malloc(sizeof *line);
  if (!line || !map_put_id(&ledger->lines, id, line)) {
    free(line);
    return NULL;
  }
  *line = (Line){.size = UNKNOWN_SIZE};
  return line;
}

static void replace(Status **slot, Status *status) {
  status_free(*slot);
  *slot = status_retain(status);
}

static int64_t allocation_size(const AllocateRequest *request) {
  if (request->size_case == ALLOCATE_REQUEST__SIZE_NUM_BYTES) return request->num_bytes;
  if (request->size_case != ALLOCATE_REQUEST__SIZE_SHAPE) return UNKNOWN_SIZE;
  Shape shape;
  Status *status = shape_from_proto(request->shape, &shape);
  int64_t size = status ? UNKNOWN_SIZE : (int64_t)shape_bytes(shape);
  status_free(status);
  return size;
}

static Status *check_reference(const Ledger *ledger, const RequestEntry *entry, Role role,
                               int64_t id) {
  // A tpurr server refuses such an id itself, in order with all that depends on the entry.
  if (!ledger->extended && id_client(id) != id_client(entry->operation_id)) {
    return status_new(STATUS_FAILED_PRECONDITION,
                      "id %" PRId64 " is stale: it belongs to client %u, not to client %u", id,
                      id_client(id), id_client(entry->operation_id));
  }
  const Line *line = map_get_id(&ledger->lines, id);
  if (!line) return NULL;
  if (line->unsent) return status_retain(line->unsent);
  return role == ROLE_READ || role == ROLE_CHILD ? status_retain(line->unwritten) : NULL;
}

// Applies the entry's frees and writes. `cause` is NULL if the entry is sent.
static Status *apply_effects(Ledger *ledger, const RequestEntry *entry, Status *cause) {
  References fields[ENTRY_MAX_REFERENCES];
  size_t count = entry_references(entry, fields);
  for (const References *field = fields; field < fields + count; field++) {
    for (size_t i = 0; field->role == ROLE_FREE && i < field->count; i++) {
      free_line(map_remove_id(&ledger->lines, field->ids[i]));
    }
    for (size_t i = 0; field->role == ROLE_WRITE && i < field->count; i++) {
      int64_t id = field->ids[i];
      Line *line = cause ? find_or_add(ledger, id) : map_get_id(&ledger->lines, id);
      if (line) replace(&line->unwritten, cause);
      if (!line && cause) return status_out_of_memory();
    }
  }
  return NULL;
}

Status *ledger_admit(Ledger *ledger, const RequestEntry *entry, Expectation *expectation) {
  EntryKind kind = entry_kind(entry);
  if (!ledger->extended && entry->malformed) {
    return status_new(STATUS_INVALID_ARGUMENT, "%s", entry->malformed);
  }
  if (!ledger->extended && entry_needs_extensions(entry)) {
    return status_new(STATUS_UNIMPLEMENTED,
                      "this %s entry needs tpurr's extensions, and the server speaks only the "
                      "Cloud TPU protocol; connect to `tpurr serve` instead",
                      entry_table[kind].name);
  }
  References fields[ENTRY_MAX_REFERENCES];
  size_t count = entry_references(entry, fields);
  for (const References *field = fields; field < fields + count; field++) {
    for (size_t i = 0; i < field->count; i++) {
      TRY(check_reference(ledger, entry, field->role, field->ids[i]));
    }
  }
  *expectation = (Expectation){.kind = kind, .size = UNKNOWN_SIZE};
  if (kind == ENTRY_TRANSFER_FROM) {
    const Line *source = map_get_id(&ledger->lines, entry->transfer_from->source_handle);
    if (source) expectation->size = source->size;
  } else if (kind == ENTRY_ALLOC) {
    Line *line = find_or_add(ledger, entry->operation_id);
    if (!line) return status_out_of_memory();
    if (line->size == UNKNOWN_SIZE) line->size = allocation_size(entry->alloc);
  }
  return apply_effects(ledger, entry, NULL);
}

Status *ledger_refuse(Ledger *ledger, const RequestEntry *entry, Status *cause) {
  IdRange created = entry_created_handles(entry);
  int64_t handles_after = entry_kind(entry) == ENTRY_LAUNCH ? created.count : 0;
  for (int64_t i = 0; i <= handles_after; i++) {
    Line *line = find_or_add(ledger, entry->operation_id + i);
    if (!line) return status_out_of_memory();
    replace(&line->unsent, cause);
  }
  return apply_effects(ledger, entry, cause);
}

static bool has_result(EntryKind kind, const ResponseEntry *response) {
  switch (kind) {
    case ENTRY_TRANSFER_FROM:
      return response->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_TRANSFER_FROM;
    case ENTRY_COMPILE: return response->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE;
    case ENTRY_MEMORY_STATS:
      return response->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_MEMORY_STATS;
    default: return true;
  }
}

Status *ledger_settle(Ledger *ledger, Expectation expectation, const ResponseEntry *response) {
  int64_t id = response->operation_id;
  if (response->status->code != STATUS_OK) {
    if (expectation.kind == ENTRY_ALLOC) free_line(map_remove_id(&ledger->lines, id));
    return NULL;
  }
  if (!has_result(expectation.kind, response)) {
    return status_new(STATUS_DATA_LOSS, "%s %" PRId64 ": the server reported success but no result",
                      entry_table[expectation.kind].name, id);
  }
  if (expectation.size < 0 || response->transfer_from->data.len == (size_t)expectation.size) {
    return NULL;
  }
  return status_new(STATUS_DATA_LOSS,
                    "transfer_from %" PRId64 ": the server sent %zu bytes of a buffer of %" PRId64,
                    id, response->transfer_from->data.len, expectation.size);
}
