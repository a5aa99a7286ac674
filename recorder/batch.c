// Sends a message's payloads ahead, then encodes its entries as one record.
#include "recorder/batch.h"

#include <string.h>

#include "base/clock.h"
#include "recorder/runs.h"

enum { FEW_PIECES = 4 };

typedef struct Batch {
  Intake *intake;
  Treatment treatment;
  Arena arena;
  Piece *pieces;
  size_t count;
  bool has_program;
} Batch;

// Other threads may be reading a message, so it is changed only in a copy.
static ProtobufCMessage *copy_to_cut(Batch *batch, const ProtobufCMessage *message) {
  ProtobufCMessage *copy = arena_try_alloc_raw(&batch->arena, message->descriptor->sizeof_message);
  if (!copy) return NULL;
  memcpy(copy, message, message->descriptor->sizeof_message);
  if (batch->treatment.payloads != PAYLOADS_FULL) copy->n_unknown_fields = 0;
  return copy;
}

// The field of `copy` that corresponds to `field` of `original`.
static void *same_field(void *copy, const void *original, const void *field) {
  return (char *)copy + ((const char *)field - (const char *)original);
}

static Status *cut_payload(Batch *batch, Piece *piece, const void *member,
                           const ProtobufCBinaryData *payload, bool is_program) {
  const ProtobufCMessage *holder = *(ProtobufCMessage *const *)member;
  ProtobufCMessage *entry_copy = copy_to_cut(batch, piece->message);
  ProtobufCMessage *holder_copy = copy_to_cut(batch, holder);
  if (!entry_copy || !holder_copy) return status_out_of_memory();
  *(void **)same_field(entry_copy, piece->message, member) = holder_copy;
  *(ProtobufCBinaryData *)same_field(holder_copy, holder, payload) =
      field_from_bytes((Bytes){(const uint8_t *)"", 0});
  piece->message = entry_copy;
  Bytes bytes = bytes_from_field(*payload);
  if (is_program) return intake_put_program(batch->intake, bytes, &batch->arena, &piece->digest);
  return intake_put_tensor(batch->intake, bytes, batch->treatment.payloads, &batch->arena,
                           &piece->digest);
}

// Completes the piece of an entry whose oneof is at `member`, and points to the message that holds
// `payload` if it has one.
static Status *finish_piece(Batch *batch, Piece *piece, const void *member,
                            const ProtobufCBinaryData *payload, bool is_program) {
  bool whole = batch->treatment.payloads == PAYLOADS_FULL;
  piece->inline_size = -1;
  if (payload) {
    size_t most_inline = (whole || is_program) && payload->data ? INLINE_PAYLOAD_SIZE : 0;
    if (payload->len > most_inline) return cut_payload(batch, piece, member, payload, is_program);
    piece->inline_size = (int32_t)payload->len;
  }
  if (!whole && piece->message->n_unknown_fields) {
    piece->message = copy_to_cut(batch, piece->message);
  }
  return piece->message ? NULL : status_out_of_memory();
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

static Status *put_record(Batch *batch, const BatchRecord *head, const ProtobufCMessage *message,
                          Bytes wire) {
  Intake *intake = batch->intake;
  Bytes digest = NO_BYTES;
  if (batch->treatment.keeps_wire && !entries_suffice(batch, message, wire)) {
    if (!wire.data) TRY(message_pack(&batch->arena, message, &wire));
    TRY(intake_put_tensor(intake, wire, PAYLOADS_FULL, &batch->arena, &digest));
  }
  size_t head_size = batch_record_size(digest.size);
  Admission admission = batch->has_program ? intake->program_admission : intake->entry_admission;
  BatchRecord *record = NULL;
  TRY(queue_reserve(&intake->queue, head_size + pieces_measure(batch->pieces, batch->count),
                    batch->count, admission, (void **)&record));
  if (!record) return NULL;
  *record = *head;
  record->count = batch->count;
  record->stream = batch->treatment.stream;
  record->digest_size = digest.size;
  if (digest.size) memcpy(record->digest, digest.data, digest.size);
  pieces_encode(batch->pieces, batch->count, (uint8_t *)record + head_size);
  // A request is timed last and a response first, so that latencies leave out the recording.
  if (head->type == RECORD_REQUESTS) record->time_ns = clock_now() - intake->origin;
  queue_publish(&intake->queue);
  return NULL;
}

// The batch starts with room for FEW_PIECES.
static Status *reserve_pieces(Batch *batch) {
  if (batch->count <= FEW_PIECES) return NULL;
  batch->pieces = arena_try_alloc_raw(&batch->arena, batch->count * sizeof *batch->pieces);
  return batch->pieces ? NULL : status_out_of_memory();
}

Status *batch_put_request(Intake *intake, Treatment treatment, const StreamRequest *request,
                          Bytes wire) {
  BatchRecord head = {RECORD_REQUESTS};
  Piece few[FEW_PIECES];
  Batch batch = {intake, treatment, .pieces = few, .count = request->n_entry};
  Status *status = reserve_pieces(&batch);
  for (size_t i = 0; !status && i < batch.count; i++) {
    const RequestEntry *entry = request->entry[i];
    bool compiles = entry_kind(entry) == ENTRY_COMPILE;
    batch.has_program |= compiles;
    batch.pieces[i] = (Piece){entry->operation_id, run_program(entry), .message = &entry->base};
    status = finish_piece(&batch, &batch.pieces[i], &entry->transfer_to, request_payload(entry),
                          compiles);
  }
  if (!status) status = put_record(&batch, &head, &request->base, wire);
  arena_release(&batch.arena);
  return status;
}

Status *batch_put_response(Intake *intake, Treatment treatment, const StreamResponse *response,
                           Bytes wire) {
  BatchRecord head = {RECORD_RESPONSES, .time_ns = clock_now() - intake->origin};
  Piece few[FEW_PIECES];
  Batch batch = {intake, treatment, .pieces = few, .count = response->n_entry};
  Status *status = reserve_pieces(&batch);
  for (size_t i = 0; !status && i < batch.count; i++) {
    const ResponseEntry *entry = response->entry[i];
    batch.pieces[i] =
        (Piece){entry->operation_id, .status = entry->status->code, .message = &entry->base};
    status = finish_piece(&batch, &batch.pieces[i], &entry->transfer_from, response_payload(entry),
                          false);
  }
  if (!status) status = put_record(&batch, &head, &response->base, wire);
  arena_release(&batch.arena);
  return status;
}
