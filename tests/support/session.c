// Builds entries and collects their responses.
#include "tests/support/session.h"

#include <stdlib.h>

#include "tests/support/assertions.h"
#include "tests/support/blank_entry.h"
#include "tests/support/builder.h"

static void keep_responses(void *context, const StreamResponse *response, UNUSED Bytes wire) {
  Session *session = context;
  pthread_mutex_lock(&session->mutex);
  for (size_t i = 0; i < response->n_entry; i++) {
    ResponseEntry **kept = &session->responses[id_counter(response->entry[i]->operation_id)];
    Bytes packed;
    if (message_pack(&session->arena, response->entry[i], &packed) ||
        message_unpack(&session->arena, &stream_response__entry__descriptor, packed, kept)) {
      abort();
    }
  }
  pthread_cond_broadcast(&session->answered);
  pthread_mutex_unlock(&session->mutex);
}

Session *session_open(Driver *driver) {
  Session *session = ARENA_NEW(test_arena(), Session);
  session->driver = driver;
  pthread_mutex_init(&session->mutex, NULL);
  pthread_cond_init(&session->answered, NULL);
  ASSERT_OK(driver_open_client(driver, &session->client_id));
  for (int i = 0; i < SESSION_STREAMS; i++) {
    ASSERT_OK(
        driver_open_stream(driver, (Listener){keep_responses, session}, &session->streams[i]));
  }
  return session;
}

void session_close(Session *session) {
  status_free(driver_close_client(session->driver, session->client_id));
  for (int i = 0; i < SESSION_STREAMS; i++) {
    stream_close(session->streams[i]);
  }
  arena_release(&session->arena);
}

static RequestEntry *with_next_id(Session *session, RequestEntry *entry) {
  entry->operation_id = id_make(session->client_id, ++session->counter);
  cr_assert_lt(session->counter, SESSION_MAX_IDS);
  return entry;
}

RequestEntry *entry_empty(Session *session) {
  return with_next_id(session, message_new(test_arena(), &stream_request__entry__descriptor));
}

RequestEntry *entry_blank(Session *session, EntryKind kind) {
  return with_next_id(session, blank_entry(test_arena(), kind));
}

static int64_t *list_of(const int64_t *handles, size_t *count) {
  for (*count = 0; handles && handles[*count]; ++*count) {
  }
  return arena_copy(test_arena(), handles, *count, sizeof *handles);
}

RequestEntry *entry_alloc(Session *session, int core, Shape shape) {
  RequestEntry *entry = entry_blank(session, ENTRY_ALLOC);
  entry->alloc->core_id = core;
  entry->alloc->size_case = ALLOCATE_REQUEST__SIZE_SHAPE;
  entry->alloc->shape = shape_to_proto(test_arena(), shape);
  return entry;
}

RequestEntry *entry_tuple(Session *session, int core, const int64_t *children) {
  RequestEntry *entry = entry_blank(session, ENTRY_ALLOC_TUPLE);
  entry->alloc_tuple->core_id = core;
  entry->alloc_tuple->children = list_of(children, &entry->alloc_tuple->n_children);
  return entry;
}

RequestEntry *entry_dealloc(Session *session, int64_t handle) {
  RequestEntry *entry = entry_blank(session, ENTRY_DEALLOC);
  entry->dealloc->handle = handle;
  return entry;
}

RequestEntry *entry_free(Session *session, const int64_t *handles) {
  RequestEntry *entry = entry_blank(session, ENTRY_FREE);
  entry->free->handle = list_of(handles, &entry->free->n_handle);
  return entry;
}

RequestEntry *entry_upload(Session *session, int64_t handle, const void *data, size_t size) {
  RequestEntry *entry = entry_blank(session, ENTRY_TRANSFER_TO);
  entry->transfer_to->target_handle = handle;
  entry->transfer_to->data = (ProtobufCBinaryData){size, arena_copy(test_arena(), data, size, 1)};
  return entry;
}

RequestEntry *entry_download(Session *session, int64_t handle) {
  RequestEntry *entry = entry_blank(session, ENTRY_TRANSFER_FROM);
  entry->transfer_from->source_handle = handle;
  return entry;
}

RequestEntry *entry_copy(Session *session, int64_t source, int64_t target) {
  RequestEntry *entry = entry_blank(session, ENTRY_TRANSFER_FROM_TO);
  entry->transfer_from_to->source_handle = source;
  entry->transfer_from_to->target_handle = target;
  return entry;
}

RequestEntry *entry_compile(Session *session, Bytes hlo, int replicas) {
  RequestEntry *entry = entry_blank(session, ENTRY_COMPILE);
  entry->compile->hlo_program = field_from_bytes(hlo);
  entry->compile->has_num_replicas = true;
  entry->compile->num_replicas = replicas;
  return entry;
}

RequestEntry *entry_load(Session *session, int core, int64_t program) {
  RequestEntry *entry = entry_blank(session, ENTRY_LOAD);
  entry->load->core_id = core;
  entry->load->compiled_program_handle = program;
  return entry;
}

RequestEntry *entry_execute(Session *session, int64_t loaded, const int64_t *inputs,
                            const int64_t *outputs) {
  RequestEntry *entry = entry_blank(session, ENTRY_EXECUTE);
  entry->execute->loaded_program_handle = loaded;
  entry->execute->input_handle = list_of(inputs, &entry->execute->n_input_handle);
  entry->execute->output_handle = list_of(outputs, &entry->execute->n_output_handle);
  return entry;
}

RequestEntry *entry_launch(Session *session, int64_t program, const int64_t *inputs,
                           int output_count, const int64_t *donated) {
  RequestEntry *entry = entry_blank(session, ENTRY_LAUNCH);
  LaunchRequest *launch = entry->launch;
  launch->compiled_program_handle = program;
  launch->n_core_id = 1;
  launch->core_id = ARENA_NEW(test_arena(), int32_t);
  launch->input_handle = list_of(inputs, &launch->n_input_handle);
  launch->donated_handle = list_of(donated, &launch->n_donated_handle);
  launch->output_count = output_count;
  session->counter += output_count;
  return entry;
}

RequestEntry *entry_exchange(Session *session, int64_t launch, Bytes reply) {
  RequestEntry *entry = entry_blank(session, ENTRY_HOST_EXCHANGE);
  entry->host_exchange->launch_operation_id = launch;
  entry->host_exchange->has_data = reply.size > 0;
  entry->host_exchange->data = field_from_bytes(reply);
  return entry;
}

RequestEntry *entry_memory_stats(Session *session, int core) {
  RequestEntry *entry = entry_blank(session, ENTRY_MEMORY_STATS);
  entry->memory_stats->core_id = core;
  return entry;
}

RequestEntry *entry_after(RequestEntry *entry, const int64_t *ids) {
  entry->wait_for_id = list_of(ids, &entry->n_wait_for_id);
  return entry;
}

int64_t session_submit(Session *session, int stream, RequestEntry *entry) {
  stream_submit_entries(session->streams[stream], &entry, 1);
  return entry->operation_id;
}

bool session_has_answer(Session *session, int64_t id) {
  pthread_mutex_lock(&session->mutex);
  bool answered = session->responses[id_counter(id)];
  pthread_mutex_unlock(&session->mutex);
  return answered;
}

const ResponseEntry *session_response(Session *session, int64_t id) {
  pthread_mutex_lock(&session->mutex);
  while (!session->responses[id_counter(id)]) {
    pthread_cond_wait(&session->answered, &session->mutex);
  }
  const ResponseEntry *response = session->responses[id_counter(id)];
  pthread_mutex_unlock(&session->mutex);
  return response;
}

Status *session_status(Session *session, int64_t id) {
  return status_from_message(session_response(session, id)->status);
}
