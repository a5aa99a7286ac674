// Encodes entries as records.
#include "recorder/record.h"

#include <string.h>

#include "recorder/encoder.h"

static void fill_head(const Piece *piece, EntryRecord *head) {
  *head = (EntryRecord){piece->id,          piece->runs,         piece->status,
                        piece->inline_size, piece->message_size, piece->digest.size};
}

size_t pieces_measure(Piece *pieces, size_t count) {
  size_t size = 0;
  for (Piece *piece = pieces; piece < pieces + count; piece++) {
    piece->message_size = encoder_size(piece->message);
    EntryRecord head;
    fill_head(piece, &head);
    size += entry_record_size(&head);
  }
  return size;
}

void pieces_encode(const Piece *pieces, size_t count, uint8_t *room) {
  for (const Piece *piece = pieces; piece < pieces + count; piece++) {
    EntryRecord *record = (EntryRecord *)room;
    fill_head(piece, record);
    uint8_t *end = record->data + encoder_pack(piece->message, record->data);
    if (piece->digest.size) memcpy(end, piece->digest.data, piece->digest.size);
    room += entry_record_size(record);
  }
}

Status *batch_record_make(Arena *arena, const BatchRecord *head, Piece *pieces, Bytes *record) {
  size_t size = batch_record_size(0) + pieces_measure(pieces, head->count);
  BatchRecord *batch = arena_try_alloc_raw(arena, size);
  if (!batch) return status_out_of_memory();
  *batch = *head;
  batch->digest_size = 0;
  pieces_encode(pieces, head->count, (uint8_t *)batch + batch_record_size(0));
  *record = (Bytes){(const uint8_t *)batch, size};
  return NULL;
}
