// Restores payloads from a trace's chunks, and puts them back into its rows' messages.
#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "driver/entry.h"
#include "recorder/chunk.h"
#include "recorder/reader_private.h"

static bool has_full_payloads(const Trace *trace) {
  return strcmp(trace->info.payloads, payload_mode_names[PAYLOADS_FULL]) == 0;
}

PayloadMode trace_kept(const Trace *trace, const EntryRow *row, Bytes digest) {
  if (!digest.data) return PAYLOADS_FULL;
  bool is_program = row && strcmp(row->kind, entry_table[ENTRY_COMPILE].name) == 0;
  bool full = has_full_payloads(trace);
  if (is_program || (full && !trace->info.dropped_payloads)) return PAYLOADS_FULL;
  if (!digest_has_hashes(digest)) return PAYLOADS_NONE;
  return full ? PAYLOADS_FULL : PAYLOADS_HASH;
}

Status *trace_missing_chunk(void) {
  return status_new(STATUS_DATA_LOSS, "damaged: a chunk of its payload is missing");
}

// Says why a payload has no contents, when its digest or the trace's mode shows that it has none.
static Status *missing_contents(const Trace *trace) {
  if (!has_full_payloads(trace)) {
    return status_new(STATUS_FAILED_PRECONDITION,
                      "its contents were not kept (payloads: %s); record with full payloads",
                      trace->info.payloads);
  }
  if (!trace->info.dropped_payloads) return trace_missing_chunk();
  return status_new(STATUS_FAILED_PRECONDITION,
                    "its contents were dropped, or could not be read, during the recording");
}

Status *trace_read_chunk(Trace *trace, const uint8_t *hash, uint8_t *target, size_t size) {
  sqlite3_stmt *find = trace->find_chunk;
  bool found = false;
  sqlite3_bind_blob(find, 1, hash, HASH_SIZE, SQLITE_STATIC);
  TRY(statement_step(find, &found));
  if (!found) return trace_missing_chunk();
  bool expanded = chunk_expand((const char *)sqlite3_column_text(find, 0), statement_blob(find, 1),
                               target, size);
  sqlite3_reset(find);
  uint8_t actual[HASH_SIZE];
  if (expanded) chunk_hash((Bytes){target, size}, actual);
  if (expanded && memcmp(actual, hash, HASH_SIZE) == 0) return NULL;
  char text[2 * HASH_SIZE + 1];
  hex_format((Bytes){hash, HASH_SIZE}, text);
  return status_new(STATUS_DATA_LOSS, "damaged: chunk %s does not match its hash", text);
}

Status *trace_payload(Trace *trace, Bytes digest, Arena *arena, Bytes *payload) {
  if (!digest_has_hashes(digest)) return missing_contents(trace);
  size_t size = digest_payload_size(digest);
  uint8_t *data = arena_try_alloc_raw(arena, size);
  if (!data) return status_out_of_memory();
  const uint8_t *hash = digest.data + DIGEST_HEADER_SIZE;
  for (size_t offset = 0; offset < size; offset += CHUNK_SIZE, hash += HASH_SIZE) {
    TRY(trace_read_chunk(trace, hash, data + offset, min_i64(size - offset, CHUNK_SIZE)));
  }
  *payload = (Bytes){data, size};
  return NULL;
}

static Status *decode(Arena *arena, const ProtobufCMessageDescriptor *descriptor, Bytes encoded,
                      void *message) {
  Status *status = message_unpack(arena, descriptor, encoded, message);
  if (status_code(status) != STATUS_INVALID_ARGUMENT) return status;
  return status_known_failure(status_format(STATUS_DATA_LOSS, status, "damaged"));
}

static Status *restore(Trace *trace, const EntryRow *row, Bytes digest, Arena *arena,
                       ProtobufCBinaryData *field) {
  if (!digest.data) return NULL;
  if (!field) {
    return status_new(STATUS_DATA_LOSS, "damaged: its message has no place for a payload");
  }
  if (!trace) return NULL;
  if (trace_kept(trace, row, digest) != PAYLOADS_FULL) return missing_contents(trace);
  Bytes payload = NO_BYTES;
  TRY(trace_payload(trace, digest, arena, &payload));
  *field = field_from_bytes(payload);
  return NULL;
}

static Status *name_row(const EntryRow *row, Status *status) {
  return status_wrap(status, "entry %" PRId64 " (%s)", row->id, row->kind);
}

// A kind may be newer than this release, or than the one that recorded it and so left it whole.
static Status *check_kind(const EntryRow *row, const RequestEntry *request) {
  EntryKind kind = entry_kind(request);
  if (kind == ENTRY_UNKNOWN || strcmp(row->kind, entry_table[kind].name) == 0) return NULL;
  if (strcmp(row->kind, entry_table[ENTRY_UNKNOWN].name) == 0 && !row->request_payload.data) {
    return NULL;
  }
  return status_new(STATUS_DATA_LOSS, "damaged: its request is a %s", entry_table[kind].name);
}

Status *row_request(const EntryRow *row, Trace *trace, Arena *arena, RequestEntry **request) {
  Status *status = decode(arena, &stream_request__entry__descriptor, row->request, request);
  if (!status) status = check_kind(row, *request);
  if (!status) status = restore(trace, row, row->request_payload, arena, request_payload(*request));
  return name_row(row, status);
}

Status *row_response(const EntryRow *row, Trace *trace, Arena *arena, ResponseEntry **response) {
  Status *status = decode(arena, &stream_response__entry__descriptor, row->response, response);
  if (!status)
    status = restore(trace, row, row->response_payload, arena, response_payload(*response));
  return name_row(row, status);
}

Status *entry_row_check_messages(const EntryRow *row) {
  Arena arena = {0};
  RequestEntry *request = NULL;
  ResponseEntry *response = NULL;
  Status *status = row->request.data ? row_request(row, NULL, &arena, &request) : NULL;
  if (!status && row->response.data) status = row_response(row, NULL, &arena, &response);
  arena_release(&arena);
  return status;
}

Status *call_row_check_messages(const CallRow *row) {
  for (const MethodInfo *method = method_table; method < method_table + METHOD_COUNT; method++) {
    if (strcmp(row->method, method->name) != 0) continue;
    Arena arena = {0};
    ProtobufCMessage *message = NULL;
    Status *status = decode(&arena, method->request, row->request, &message);
    if (!status && row->status == STATUS_OK) {
      status = decode(&arena, method->response, row->response, &message);
    }
    arena_release(&arena);
    return status_wrap(status, "row %" PRId64 " of calls", row->seq);
  }
  return NULL;
}
