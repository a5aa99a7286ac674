// Cuts the ties of entries to those before the prelude.
#include "recorder/excerpt.h"

Status *excerpt_start(Excerpt *excerpt, const char *description, int64_t time_ns) {
  TRY(store_note_text(excerpt->store, "excerpt", description));
  // The trace may end within its prelude.
  TRY(store_note_integer(excerpt->store, "prelude_end", INT64_MAX));
  TRY(prelude_write(excerpt->live, time_ns, excerpt->joiner, &excerpt->prelude));
  if (excerpt->prelude.shapeless) {
    TRY(notes_add_gap(excerpt->notes, "a buffer of unknown shape was live at the start", time_ns));
  }
  return store_note_integer(excerpt->store, "prelude_end", joiner_last_seq(excerpt->joiner));
}

// Returns whether the entry belongs in the excerpt.
static bool detach(Excerpt *excerpt, RequestEntry *request) {
  const Live *live = excerpt->live;
  if (entry_kind(request) == ENTRY_HOST_EXCHANGE &&
      live_is_past(live, request->host_exchange->launch_operation_id)) {
    return false;
  }
  size_t count = 0;
  for (size_t i = 0; i < request->n_wait_for_id; i++) {
    int64_t id = request->wait_for_id[i];
    if (!live_is_past(live, id)) request->wait_for_id[count++] = id;
  }
  request->n_wait_for_id = count;
  int64_t last = excerpt->prelude.last_id;
  if ((last && !excerpt->has_entry) || live_is_past(live, request->waited_for_id)) {
    request->has_waited_for_id = true;
    request->waited_for_id = last;
  }
  excerpt->has_entry = true;
  return true;
}

static Status *add_batch(Excerpt *excerpt, Arena *arena, const BatchRecord *batch) {
  bool is_request = batch->type == RECORD_REQUESTS;
  const ProtobufCMessageDescriptor *descriptor =
      is_request ? &stream_request__entry__descriptor : &stream_response__entry__descriptor;
  Piece *pieces = arena_try_alloc(arena, batch->count, sizeof *pieces);
  if (!pieces) return status_out_of_memory();
  BatchRecord head = *batch;
  head.count = 0;
  const EntryRecord *entry = batch_first_entry(batch);
  for (uint32_t i = 0; i < batch->count; i++, entry = entry_record_next(entry)) {
    if (!is_request && !joiner_expects(excerpt->joiner, batch->stream, entry->id)) continue;
    ProtobufCMessage *message = NULL;
    TRY(message_unpack(arena, descriptor, entry_record_message(entry), &message));
    if (is_request && !detach(excerpt, (RequestEntry *)message)) continue;
    pieces[head.count++] = (Piece){entry->id,          entry->runs, entry->status,
                                   entry->inline_size, message,     entry_record_digest(entry)};
  }
  if (head.count == 0) return NULL;
  Bytes record = NO_BYTES;
  TRY(batch_record_make(arena, &head, pieces, &record));
  return joiner_add(excerpt->joiner, record);
}

Status *excerpt_add(Excerpt *excerpt, Bytes record) {
  RecordType type = record_type(record);
  if (type != RECORD_REQUESTS && type != RECORD_RESPONSES) {
    return joiner_add(excerpt->joiner, record);
  }
  Arena arena = {0};
  Status *status = add_batch(excerpt, &arena, (const BatchRecord *)record.data);
  arena_release(&arena);
  return status;
}
