// The table of entry kinds.
#include "driver/entry.h"

#include <string.h>

const EntryInfo entry_table[ENTRY_KIND_COUNT] = {
    [ENTRY_UNKNOWN] = {"unknown"},
    [ENTRY_ALLOC] = {"alloc", .creates = OBJECT_BUFFER},
    [ENTRY_ALLOC_TUPLE] = {"alloc_tuple", .creates = OBJECT_TUPLE},
    [ENTRY_DEALLOC] = {"dealloc", .only_frees = true},
    [ENTRY_TRANSFER_TO] = {"transfer_to", LANE_UPLOAD},
    [ENTRY_TRANSFER_FROM] = {"transfer_from", LANE_DOWNLOAD},
    [ENTRY_COMPILE] = {"compile", .creates = OBJECT_PROGRAM},
    [ENTRY_LOAD] = {"load", .creates = OBJECT_LOADED_PROGRAM},
    [ENTRY_UNLOAD] = {"unload", .only_frees = true},
    [ENTRY_EXECUTE] = {"execute", LANE_COMPUTE},
    [ENTRY_TRANSFER_FROM_TO] = {"transfer_from_to", LANE_COPY},
    [ENTRY_LAUNCH] = {"launch", LANE_COMPUTE, .creates = OBJECT_BUFFER, .extension = true},
    [ENTRY_FREE] = {"free", .only_frees = true, .extension = true},
    [ENTRY_HOST_EXCHANGE] = {"host_exchange", .extension = true},
    [ENTRY_MEMORY_STATS] = {"memory_stats", .extension = true},
    [ENTRY_VIEW] = {"view", .creates = OBJECT_BUFFER, .extension = true},
    [ENTRY_UNLOAD_ALL] = {"unload_all", .only_frees = true, .extension = true},
    [ENTRY_COMPACT] = {"compact", .extension = true},
};

// The kinds are numbered as their fields are, with the gap before the added ones closed.
_Static_assert((int)STREAM_REQUEST__ENTRY__REQUEST_TRANSFER_FROM_TO == ENTRY_TRANSFER_FROM_TO, "");
_Static_assert(STREAM_REQUEST__ENTRY__REQUEST_COMPACT - STREAM_REQUEST__ENTRY__REQUEST_LAUNCH ==
                   ENTRY_KIND_COUNT - 1 - ENTRY_LAUNCH,
               "");

EntryKind entry_kind(const RequestEntry *entry) {
  int field = (int)entry->request_case;
  int added = field - STREAM_REQUEST__ENTRY__REQUEST_LAUNCH;
  return (EntryKind)(added < 0 ? field : ENTRY_LAUNCH + added);
}

EntryKind entry_kind_from_name(const char *name) {
  for (EntryKind kind = 0; kind < ENTRY_KIND_COUNT; kind++) {
    if (strcmp(entry_table[kind].name, name) == 0) return kind;
  }
  return ENTRY_UNKNOWN;
}

bool entry_needs_extensions(const RequestEntry *entry) {
  EntryKind kind = entry_kind(entry);
  if (kind == ENTRY_COMPILE) {
    return entry->compile->format != PROGRAM_FORMAT__HLO_PROTO || entry->compile->describe;
  }
  return entry_table[kind].extension;
}

IdRange entry_created_handles(const RequestEntry *entry) {
  EntryKind kind = entry_kind(entry);
  int64_t id = entry->operation_id;
  if (kind != ENTRY_LAUNCH) return (IdRange){id, entry_table[kind].creates ? 1 : 0};
  int64_t count = entry->launch->output_count;
  bool fits =
      count > 0 && count <= LAUNCH_MAX_OUTPUTS && (id_counter(id) + count) >> ID_COUNTER_BITS == 0;
  return fits ? (IdRange){id + 1, count} : (IdRange){id, 0};
}

enum { ANY_BUFFER = OBJECT_BUFFER | OBJECT_TUPLE };

#define ONE(role, kinds, message, field) ((References){role, kinds, &(message)->field, 1})
#define MANY(role, kinds, message, field) \
  ((References){role, kinds, (message)->field, (message)->n_##field})

size_t entry_references(const RequestEntry *entry, References fields[ENTRY_MAX_REFERENCES]) {
  References *next = fields;
  *next++ = MANY(ROLE_WAIT, 0, entry, wait_for_id);
  switch (entry_kind(entry)) {
    case ENTRY_ALLOC_TUPLE:
      *next++ = MANY(ROLE_CHILD, ANY_BUFFER, entry->alloc_tuple, children);
      break;
    case ENTRY_DEALLOC: *next++ = ONE(ROLE_FREE, ANY_BUFFER, entry->dealloc, handle); break;
    case ENTRY_TRANSFER_TO:
      *next++ = ONE(ROLE_WRITE, OBJECT_BUFFER, entry->transfer_to, target_handle);
      break;
    case ENTRY_TRANSFER_FROM:
      *next++ = ONE(ROLE_READ, OBJECT_BUFFER, entry->transfer_from, source_handle);
      break;
    case ENTRY_LOAD:
      *next++ = ONE(ROLE_PROGRAM, OBJECT_PROGRAM, entry->load, compiled_program_handle);
      break;
    case ENTRY_UNLOAD:
      *next++ = ONE(ROLE_FREE, OBJECT_LOADED_PROGRAM, entry->unload, loaded_program_handle);
      break;
    case ENTRY_EXECUTE:
      *next++ = ONE(ROLE_PROGRAM, OBJECT_LOADED_PROGRAM, entry->execute, loaded_program_handle);
      *next++ = MANY(ROLE_READ, ANY_BUFFER, entry->execute, input_handle);
      *next++ = MANY(ROLE_WRITE, ANY_BUFFER, entry->execute, output_handle);
      break;
    case ENTRY_TRANSFER_FROM_TO:
      *next++ = ONE(ROLE_READ, OBJECT_BUFFER, entry->transfer_from_to, source_handle);
      *next++ = ONE(ROLE_WRITE, OBJECT_BUFFER, entry->transfer_from_to, target_handle);
      break;
    case ENTRY_LAUNCH:
      *next++ = ONE(ROLE_PROGRAM, OBJECT_PROGRAM, entry->launch, compiled_program_handle);
      *next++ = MANY(ROLE_READ, OBJECT_BUFFER, entry->launch, input_handle);
      *next++ = MANY(ROLE_FREE, OBJECT_BUFFER, entry->launch, donated_handle);
      break;
    case ENTRY_FREE:
      *next++ = MANY(ROLE_FREE, ANY_BUFFER | OBJECT_PROGRAM, entry->free, handle);
      break;
    case ENTRY_HOST_EXCHANGE:
      *next++ = ONE(ROLE_LAUNCH, 0, entry->host_exchange, launch_operation_id);
      break;
    default: break;
  }
  return next - fields;
}

int entry_core(const RequestEntry *entry) {
  switch (entry_kind(entry)) {
    case ENTRY_ALLOC: return entry->alloc->core_id;
    case ENTRY_ALLOC_TUPLE: return entry->alloc_tuple->core_id;
    case ENTRY_LOAD: return entry->load->core_id;
    case ENTRY_LAUNCH: return entry->launch->n_core_id ? entry->launch->core_id[0] : -1;
    case ENTRY_MEMORY_STATS: return entry->memory_stats->core_id;
    case ENTRY_VIEW: return entry->view->core_id;
    case ENTRY_UNLOAD_ALL: return entry->unload_all->core_id;
    case ENTRY_COMPACT: return entry->compact->core_id;
    default: return -1;
  }
}

ProtobufCBinaryData *request_payload(const RequestEntry *entry) {
  switch (entry_kind(entry)) {
    case ENTRY_TRANSFER_TO: return &entry->transfer_to->data;
    case ENTRY_COMPILE: return &entry->compile->hlo_program;
    case ENTRY_HOST_EXCHANGE:
      return entry->host_exchange->has_data ? &entry->host_exchange->data : NULL;
    default: return NULL;
  }
}

ProtobufCBinaryData *response_payload(const ResponseEntry *entry) {
  switch (entry->response_case) {
    case STREAM_RESPONSE__ENTRY__RESPONSE_TRANSFER_FROM: return &entry->transfer_from->data;
    case STREAM_RESPONSE__ENTRY__RESPONSE_HOST_EXCHANGE:
      return entry->host_exchange->has_data ? &entry->host_exchange->data : NULL;
    default: return NULL;
  }
}

bool response_is_uncomputed(const ResponseEntry *entry) {
  return entry->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_TRANSFER_FROM &&
         entry->transfer_from->uncomputed;
}
