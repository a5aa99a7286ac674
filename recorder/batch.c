// Measures a message's entries and sends their payloads ahead, then encodes them as one record.
#include "recorder/batch.h"

#include <string.h>

#include "base/clock.h"
#include "driver/entry.h"
#include "recorder/record.h"

// Storing a small chunk takes about as long as this many requests or responses.
enum { CHUNK_WORK = 8 };

// An entry that is ready to be encoded.
typedef struct Piece {
  int64_t id;
  int32_t status;
  int32_t inline_size;
  const ProtobufCMessage *message;
  size_t message_size;
  Bytes digest;
} Piece;

typedef struct Batch {
  Queue *queue;
  int64_t origin;
  Arena arena;
  Piece *pieces;
  size_t count;
  size_t size;  // Of the pieces' records.
} Batch;

// Queues the chunks of `payload`, one at a time, so that it may be larger than the queue.
static Status *put_payload(Batch *batch, Bytes payload, Bytes *digest) {
  uint8_t *next = arena_try_alloc_raw(&batch->arena, digest_size(payload.size));
  if (!next) return status_out_of_memory();
  *digest = (Bytes){next, digest_size(payload.size)};
  next = mempcpy(next, &(uint64_t){payload.size}, DIGEST_HEADER_SIZE);
  for (size_t offset = 0; offset < payload.size; offset += CHUNK_SIZE, next += HASH_SIZE) {
    Bytes chunk = {payload.data + offset, min_i64(payload.size - offset, CHUNK_SIZE)};
    chunk_hash(chunk, next);
    ChunkRecord *record = NULL;
    TRY(queue_reserve(batch->queue, sizeof *record + chunk.size, CHUNK_WORK, (void **)&record));
    if (!record) break;
    *record = (ChunkRecord){.type = RECORD_CHUNK, .size = chunk.size};
    memcpy(record->hash, next, HASH_SIZE);
    memcpy(record->data, chunk.data, chunk.size);
    queue_publish(batch->queue);
  }
  return NULL;
}

static void *shallow_copy(Arena *arena, const ProtobufCMessage *message) {
  void *copy = arena_try_alloc_raw(arena, message->descriptor->sizeof_message);
  return copy ? memcpy(copy, message, message->descriptor->sizeof_message) : NULL;
}

// The field of `copy` that corresponds to `field` of `original`.
static void *same_field(void *copy, const void *original, const void *field) {
  return (char *)copy + ((const char *)field - (const char *)original);
}

// Adds `entry`, whose oneof is at `member` and points to the message that holds `payload`, if it
// has one. Other threads may be reading the entry, so the payload is cut from a copy.
static Status *add_piece(Batch *batch, const ProtobufCMessage *entry, const void *member,
                         const ProtobufCBinaryData *payload, int64_t id, int32_t status) {
  Piece *piece = &batch->pieces[batch->count++];
  *piece = (Piece){.message = entry, .id = id, .status = status, .inline_size = -1};
  if (payload && payload->len > INLINE_PAYLOAD_SIZE) {
    const ProtobufCMessage *holder = *(ProtobufCMessage *const *)member;
    void *entry_copy = shallow_copy(&batch->arena, entry);
    void *holder_copy = shallow_copy(&batch->arena, holder);
    if (!entry_copy || !holder_copy) return status_out_of_memory();
    *(void **)same_field(entry_copy, entry, member) = holder_copy;
    ((ProtobufCBinaryData *)same_field(holder_copy, holder, payload))->len = 0;
    piece->message = entry_copy;
    TRY(put_payload(batch, bytes_from_field(*payload), &piece->digest));
  } else if (payload) {
    piece->inline_size = (int32_t)payload->len;
  }
  piece->message_size = protobuf_c_message_get_packed_size(piece->message);
  batch->size += entry_record_size(piece->message_size + piece->digest.size);
  return NULL;
}

// A sink for protobuf-c's encoder that compares what it is given with `rest`.
typedef struct Comparison {
  ProtobufCBuffer base;
  Bytes rest;
  bool differs;
} Comparison;

static void compare_next(ProtobufCBuffer *buffer, size_t size, const uint8_t *data) {
  Comparison *comparison = (Comparison *)buffer;
  Bytes *rest = &comparison->rest;
  if (comparison->differs || size == 0) return;
  comparison->differs = size > rest->size || memcmp(rest->data, data, size) != 0;
  if (!comparison->differs) *rest = (Bytes){rest->data + size, rest->size - size};
}

// Whether the entries alone give the message back, byte for byte.
static bool entries_suffice(const Batch *batch, const ProtobufCMessage *message, Bytes wire) {
  if (batch->count == 0 || message->n_unknown_fields) return false;
  if (!wire.data) return true;
  Comparison comparison = {.base = {compare_next}, .rest = wire};
  protobuf_c_message_pack_to_buffer(message, &comparison.base);
  return !comparison.differs && comparison.rest.size == 0;
}

static void encode_pieces(const Batch *batch, uint8_t *next) {
  for (const Piece *piece = batch->pieces; piece < batch->pieces + batch->count; piece++) {
    EntryRecord *record = (EntryRecord *)next;
    *record = (EntryRecord){piece->id, piece->status, piece->inline_size, piece->message_size,
                            piece->digest.size};
    uint8_t *end = record->data + protobuf_c_message_pack(piece->message, record->data);
    if (piece->digest.size) memcpy(end, piece->digest.data, piece->digest.size);
    next += entry_record_size(piece->message_size + piece->digest.size);
  }
}

static Status *put_record(Batch *batch, const BatchRecord *head, const ProtobufCMessage *message,
                          Bytes wire) {
  Bytes digest = NO_BYTES;
  if (!entries_suffice(batch, message, wire)) {
    if (!wire.data) TRY(message_pack(&batch->arena, message, &wire));
    TRY(put_payload(batch, wire, &digest));
  }
  size_t head_size = batch_record_size(digest.size);
  BatchRecord *record = NULL;
  TRY(queue_reserve(batch->queue, head_size + batch->size, batch->count, (void **)&record));
  if (!record) return NULL;
  *record = *head;
  record->count = batch->count;
  record->digest_size = digest.size;
  if (digest.size) memcpy(record->digest, digest.data, digest.size);
  encode_pieces(batch, (uint8_t *)record + head_size);
  // A request is timed last and a response first, so that latencies leave out the recording.
  if (head->type == RECORD_REQUESTS) record->time_ns = clock_now() - batch->origin;
  queue_publish(batch->queue);
  return NULL;
}

static Status *reserve_pieces(Batch *batch, size_t count) {
  batch->pieces = arena_try_alloc_raw(&batch->arena, count * sizeof *batch->pieces);
  return batch->pieces ? NULL : status_out_of_memory();
}

Status *batch_put_request(Queue *queue, int64_t origin, uint32_t stream,
                          const StreamRequest *request, Bytes wire) {
  BatchRecord head = {.type = RECORD_REQUESTS, .stream = stream};
  Batch batch = {.queue = queue, .origin = origin};
  Status *status = reserve_pieces(&batch, request->n_entry);
  for (size_t i = 0; !status && i < request->n_entry; i++) {
    const RequestEntry *entry = request->entry[i];
    status = add_piece(&batch, &entry->base, &entry->transfer_to, request_payload(entry),
                       entry->operation_id, STATUS_OK);
  }
  if (!status) status = put_record(&batch, &head, &request->base, wire);
  arena_release(&batch.arena);
  return status;
}

Status *batch_put_response(Queue *queue, int64_t origin, uint32_t stream,
                           const StreamResponse *response, Bytes wire) {
  BatchRecord head = {.type = RECORD_RESPONSES, .stream = stream, .time_ns = clock_now() - origin};
  Batch batch = {.queue = queue, .origin = origin};
  Status *status = reserve_pieces(&batch, response->n_entry);
  for (size_t i = 0; !status && i < response->n_entry; i++) {
    const ResponseEntry *entry = response->entry[i];
    status = add_piece(&batch, &entry->base, &entry->transfer_from, response_payload(entry),
                       entry->operation_id, entry->status->code);
  }
  if (!status) status = put_record(&batch, &head, &response->base, wire);
  arena_release(&batch.arena);
  return status;
}
