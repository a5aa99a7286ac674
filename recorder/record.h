// What callers put in the writer's queue. It never leaves the process.
//
// A payload's chunks come before the record that holds its digest.
#pragma once

#include "base/arithmetic.h"
#include "proto/message.h"
#include "recorder/chunk.h"

// Every record starts with its type. Those from RECORD_NOTE on are TextRecords.
typedef enum RecordType {
  RECORD_CHUNK,
  RECORD_CALL,
  RECORD_REQUESTS,
  RECORD_RESPONSES,
  RECORD_CONTENTS,
  RECORD_NOTE,
  RECORD_GAP,
  RECORD_WINDOW,  // It opens here.
} RecordType;

static inline RecordType record_type(Bytes record) {
  return *(const RecordType *)record.data;
}

typedef struct ChunkRecord {
  RecordType type;
  uint32_t size;
  bool of_program;
  uint8_t hash[HASH_SIZE];
  uint8_t data[];
} ChunkRecord;

typedef struct CallRecord {
  RecordType type;
  int32_t status;
  const char *method;  // Static.
  int64_t stream;      // NO_VALUE for a unary call.
  int64_t submit_ns;
  int64_t done_ns;
  size_t request_size;
  size_t response_size;
  uint8_t data[];  // The request, the response, and the error's text with its terminator.
} CallRecord;

// `count` EntryRecords follow it, each aligned as it is.
typedef struct BatchRecord {
  RecordType type;
  uint32_t count;
  uint32_t stream;
  uint32_t digest_size;  // Of the wire form, or 0 if the entries reproduce it.
  int64_t time_ns;
  uint8_t digest[];
} BatchRecord;

typedef struct EntryRecord {
  int64_t id;
  int64_t runs;         // The program's handle in a launch or an execute, else 0.
  int32_t status;       // Of a response.
  int32_t inline_size;  // Of a payload that is still in the message, else -1.
  uint32_t message_size;
  uint32_t digest_size;  // 0 unless a payload was cut out.
  uint8_t data[];        // The message, then the digest.
} EntryRecord;

typedef enum ContentsRole { CONTENTS_LIVE, CONTENTS_INPUT, CONTENTS_OUTPUT } ContentsRole;

// What a buffer held as a window opened, or at a checkpoint.
typedef struct ContentsRecord {
  RecordType type;
  ContentsRole role;
  int64_t entry;  // The id of the checkpoint's launch, or of a live buffer's last writer.
  int64_t handle;
  size_t digest_size;  // 0 if the contents are missing.
  uint8_t digest[];
} ContentsRecord;

// A note, a gap, or the opening of a window.
typedef struct TextRecord {
  RecordType type;
  int64_t time_ns;
  char texts[];  // Two, each with its terminator: a note's key, and its text or a gap's reason.
} TextRecord;

// The room that each takes, with `tail` bytes in its flexible member.
static inline size_t batch_record_size(size_t tail) {
  return align_up(sizeof(BatchRecord) + tail, _Alignof(EntryRecord));
}

static inline size_t entry_record_size(const EntryRecord *entry) {
  return align_up(sizeof *entry + entry->message_size + entry->digest_size, _Alignof(EntryRecord));
}

static inline const EntryRecord *batch_first_entry(const BatchRecord *batch) {
  return (const EntryRecord *)((const uint8_t *)batch + batch_record_size(batch->digest_size));
}

static inline const EntryRecord *entry_record_next(const EntryRecord *entry) {
  return (const EntryRecord *)((const uint8_t *)entry + entry_record_size(entry));
}

static inline Bytes entry_record_message(const EntryRecord *entry) {
  return (Bytes){entry->data, entry->message_size};
}

static inline Bytes entry_record_digest(const EntryRecord *entry) {
  if (!entry->digest_size) return NO_BYTES;
  return (Bytes){entry->data + entry->message_size, entry->digest_size};
}

// An entry that is ready to be encoded as an EntryRecord. It borrows its message and its digest.
typedef struct Piece {
  int64_t id;
  int64_t runs;
  int32_t status;
  int32_t inline_size;
  const ProtobufCMessage *message;
  Bytes digest;
  size_t message_size;  // Set by pieces_measure().
} Piece;

// Returns the room that the pieces take, which pieces_encode() then fills.
size_t pieces_measure(Piece *pieces, size_t count);
void pieces_encode(const Piece *pieces, size_t count, uint8_t *room);

// A whole record in `arena`, of `head->count` pieces and no wire form. Needs no guard.
MUST_USE Status *batch_record_make(Arena *arena, const BatchRecord *head, Piece *pieces,
                                   Bytes *record);
