// What callers put in the writer's queue. It never leaves the process.
//
// A payload's chunks come before the record that holds its digest.
#pragma once

#include "base/arithmetic.h"
#include "recorder/chunk.h"

typedef enum RecordType { RECORD_CHUNK, RECORD_CALL, RECORD_REQUESTS, RECORD_RESPONSES } RecordType;

typedef struct ChunkRecord {
  RecordType type;
  uint32_t size;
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
  int32_t status;       // Of a response.
  int32_t inline_size;  // Of a payload that is still in the message, else -1.
  uint32_t message_size;
  uint32_t digest_size;  // 0 unless a payload was cut out.
  uint8_t data[];        // The message, then the digest.
} EntryRecord;

// The room that each takes, with `tail` bytes in its flexible member.
static inline size_t batch_record_size(size_t tail) {
  return align_up(sizeof(BatchRecord) + tail, _Alignof(EntryRecord));
}

static inline size_t entry_record_size(size_t tail) {
  return align_up(sizeof(EntryRecord) + tail, _Alignof(EntryRecord));
}
