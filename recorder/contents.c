// Holds one buffer's contents at a time.
#include "recorder/contents.h"

#include <string.h>

// Other threads go on while buffers are read, and each round reads what they wrote during the last.
enum { LIVE_ROUNDS = 3 };

static Status *read_and_put(Intake *intake, Arena *arena, BufferSource source,
                            const BufferRead *buffer, const ContentsRecord *head) {
  Bytes contents = NO_BYTES;
  Bytes digest = NO_BYTES;
  Status *failure = source.read ? source.read(source.context, buffer, arena, &contents) : NULL;
  bool was_read = source.read && !failure;
  status_free(failure);
  if (was_read) TRY(intake_put_tensor(intake, contents, PAYLOADS_FULL, arena, &digest));
  // A live buffer that was dropped keeps its size, and is not tried again.
  if (head->role != CONTENTS_LIVE && !digest_has_hashes(digest)) digest = NO_BYTES;
  ContentsRecord *record = NULL;
  TRY(queue_reserve(&intake->queue, sizeof *record + digest.size, 1, intake->entry_admission,
                    (void **)&record));
  if (!record) return NULL;
  *record = *head;
  record->digest_size = digest.size;
  if (digest.size) memcpy(record->digest, digest.data, digest.size);
  queue_publish(&intake->queue);
  return NULL;
}

static Status *put_buffer(Intake *intake, BufferSource source, BufferRead buffer, ContentsRole role,
                          int64_t entry) {
  if (queue_is_closed(&intake->queue)) return NULL;
  Arena arena = {0};
  ContentsRecord head = {RECORD_CONTENTS, role, entry, buffer.handle};
  Status *status = read_and_put(intake, &arena, source, &buffer, &head);
  arena_release(&arena);
  return status;
}

Status *contents_put_live(Intake *intake, Router *router, BufferSource source) {
  Arena arena = {0};
  Status *status = NULL;
  size_t count = 1;
  for (int round = 0; !status && count && round < LIVE_ROUNDS; round++) {
    UnreadBuffer *buffers = NULL;
    queue_sync(&intake->queue);
    status = router_list_unread(router, &arena, &buffers, &count);
    for (const UnreadBuffer *buffer = buffers; !status && buffer < buffers + count; buffer++) {
      status = put_buffer(intake, source, (BufferRead){buffer->handle, &buffer->writer, 1},
                          CONTENTS_LIVE, buffer->writer);
    }
  }
  arena_release(&arena);
  return status;
}

Status *contents_put_inputs(Intake *intake, const RequestEntry *launch, BufferSource source) {
  for (size_t i = 0; i < launch->launch->n_input_handle; i++) {
    BufferRead input = {launch->launch->input_handle[i], launch->wait_for_id,
                        launch->n_wait_for_id};
    TRY(put_buffer(intake, source, input, CONTENTS_INPUT, launch->operation_id));
  }
  return NULL;
}

Status *contents_put_outputs(Intake *intake, IdRange outputs, BufferSource source) {
  int64_t launch = outputs.first - 1;
  for (int64_t i = 0; i < outputs.count; i++) {
    TRY(put_buffer(intake, source, (BufferRead){outputs.first + i}, CONTENTS_OUTPUT, launch));
  }
  return NULL;
}
