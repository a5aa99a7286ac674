// The callers' end of the writer's queue, and what it takes to put a payload in. Any thread may
// use it.
#pragma once

#include <stdatomic.h>

#include "recorder/capture.h"
#include "recorder/queue.h"
#include "recorder/record.h"

typedef struct Intake {
  Queue queue;
  int64_t origin;  // The clock_now() of the trace's time 0.
  Admission entry_admission;
  Admission program_admission;  // A program of any size is kept.
  // The rest is private.
  Admission tensor_admission;
  atomic_bool has_dropped;
  pthread_mutex_t mutex;        // Guards `known`.
  uint8_t (*known)[HASH_SIZE];  // A cache of the hashes of chunks that have been queued.
} Intake;

// Either way, intake_destroy() follows.
MUST_USE Status *intake_init(Intake *intake, const CaptureOptions *options);
void intake_destroy(Intake *intake);

// Each queues the chunks that are to be kept, one at a time, so that a payload may be larger than
// the queue, and puts the digest in `arena`. That of a tensor gives only its size if `mode` is
// PAYLOADS_NONE, if its data is NULL, or if it was dropped.
MUST_USE Status *intake_put_tensor(Intake *intake, Bytes tensor, PayloadMode mode, Arena *arena,
                                   Bytes *digest);
MUST_USE Status *intake_put_program(Intake *intake, Bytes program, Arena *arena, Bytes *digest);

// Queues a TextRecord.
MUST_USE Status *intake_put_text(Intake *intake, RecordType type, const char *key,
                                 const char *text);
