// Hashes payloads, and copies into the queue the chunks that the trace does not have yet.
#include "recorder/intake.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"

enum {
  // A crash loses what is queued and what is not committed, which together must stay below a
  // second. A request or a response is one unit of work, about a microsecond.
  QUEUE_WORK = 1 << 17,
  CHUNK_WORK = 8,
  // Enough for some gigabytes of weights. A chunk that has been forgotten is only copied in vain.
  KNOWN_CHUNKS = 1 << 16,
};

Status *intake_init(Intake *intake, const CaptureOptions *options) {
  Admission patience = options->drops_payloads ? 0 : ADMIT_WAITING;
  bool waits = patience && options->payloads == PAYLOADS_FULL;
  *intake = (Intake){
      .origin = clock_now(),
      .entry_admission = waits ? ADMIT_WAITING : 0,
      .program_admission = waits ? ADMIT_WAITING : ADMIT_ALWAYS,
      .tensor_admission = patience | ADMIT_YIELDING,
      .mutex = PTHREAD_MUTEX_INITIALIZER,
      .known = calloc(KNOWN_CHUNKS, sizeof *intake->known),
  };
  queue_init(&intake->queue, options->queue_size ? options->queue_size : DEFAULT_QUEUE_SIZE,
             QUEUE_WORK);
  return intake->known ? NULL : status_out_of_memory();
}

void intake_destroy(Intake *intake) {
  queue_destroy(&intake->queue);
  pthread_mutex_destroy(&intake->mutex);
  free(intake->known);
}

static Status *put_chunk(Intake *intake, Bytes chunk, const uint8_t *hash, bool of_program) {
  ChunkRecord *record = NULL;
  TRY(queue_reserve(&intake->queue, sizeof *record + chunk.size, CHUNK_WORK,
                    of_program ? intake->program_admission : intake->tensor_admission,
                    (void **)&record));
  if (!record) return NULL;
  *record = (ChunkRecord){RECORD_CHUNK, chunk.size, of_program};
  memcpy(record->hash, hash, HASH_SIZE);
  memcpy(record->data, chunk.data, chunk.size);
  queue_publish(&intake->queue);
  return NULL;
}

// A hash becomes known only once its chunk is queued, so no digest can get ahead of its chunks.
static Status *put_chunk_once(Intake *intake, Bytes chunk, const uint8_t *hash) {
  uint8_t *slot = intake->known[(hash[0] << 8 | hash[1]) % KNOWN_CHUNKS];
  pthread_mutex_lock(&intake->mutex);
  bool known = memcmp(slot, hash, HASH_SIZE) == 0;
  pthread_mutex_unlock(&intake->mutex);
  if (known) return NULL;
  TRY(put_chunk(intake, chunk, hash, false));
  pthread_mutex_lock(&intake->mutex);
  memcpy(slot, hash, HASH_SIZE);
  pthread_mutex_unlock(&intake->mutex);
  return NULL;
}

static Status *put_payload(Intake *intake, Bytes payload, PayloadMode mode, bool is_program,
                           Arena *arena, Bytes *digest) {
  size_t hashed = mode == PAYLOADS_NONE || !payload.data ? 0 : payload.size;
  uint8_t *next = arena_try_alloc_raw(arena, digest_size(hashed));
  if (!next) return status_out_of_memory();
  *digest = (Bytes){next, digest_size(hashed)};
  next = mempcpy(next, &(uint64_t){payload.size}, DIGEST_HEADER_SIZE);
  for (size_t offset = 0; offset < hashed; offset += CHUNK_SIZE, next += HASH_SIZE) {
    Bytes chunk = {payload.data + offset, min_i64(hashed - offset, CHUNK_SIZE)};
    chunk_hash(chunk, next);
    if (mode != PAYLOADS_FULL) continue;
    TRY(is_program ? put_chunk(intake, chunk, next, true) : put_chunk_once(intake, chunk, next));
  }
  return NULL;
}

Status *intake_put_tensor(Intake *intake, Bytes tensor, PayloadMode mode, Arena *arena,
                          Bytes *digest) {
  Status *status = put_payload(intake, tensor, mode, false, arena, digest);
  if (status_code(status) != QUEUE_FULL) return status;
  status_free(status);
  digest->size = DIGEST_HEADER_SIZE;
  if (!atomic_exchange(&intake->has_dropped, true)) {
    log_message("the recording's queue is full; dropping tensors, which the trace marks");
  }
  return NULL;
}

Status *intake_put_program(Intake *intake, Bytes program, Arena *arena, Bytes *digest) {
  return put_payload(intake, program, PAYLOADS_FULL, true, arena, digest);
}

Status *intake_put_text(Intake *intake, RecordType type, const char *key, const char *text) {
  size_t key_size = strlen(key) + 1;
  size_t text_size = strlen(text) + 1;
  TextRecord *record = NULL;
  TRY(queue_reserve(&intake->queue, sizeof *record + key_size + text_size, 1,
                    intake->entry_admission, (void **)&record));
  if (!record) return NULL;
  *record = (TextRecord){type, clock_now() - intake->origin};
  memcpy(mempcpy(record->texts, key, key_size), text, text_size);
  queue_publish(&intake->queue);
  return NULL;
}
