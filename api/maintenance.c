// The C API's maintenance calls, which a TPU host's gRPC server does not have.
#include "api/door.h"

static Status *compose_view(Draft *draft, const void *arguments) {
  draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_VIEW;
  draft->entry->view = arena_copy(draft->arena, arguments, 1, sizeof(ViewRequest));
  draft->core = draft->entry->view->core_id;
  draft->size = draft->entry->view->size;
  return NULL;
}

tpurr_error *tpurr_view_temporary_memory(tpurr_driver *driver, int core, tpurr_memory_space space,
                                         int64_t offset, int64_t size, tpurr_event *const *wait_for,
                                         size_t wait_count, tpurr_buffer *buffer,
                                         tpurr_event **event) {
  REQUIRE(buffer);
  ViewRequest request = VIEW_REQUEST__INIT;
  request.core_id = core;
  request.memory_space = (int32_t)space;
  request.offset = offset;
  request.size = size;
  return door_submit(driver, (Operation){__func__, compose_view, &request, wait_for, wait_count,
                                         &buffer->handle, event});
}

static Status *compose_unload_all(Draft *draft, const void *core) {
  draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_UNLOAD_ALL;
  draft->entry->unload_all = message_new(draft->arena, &unload_all_request__descriptor);
  draft->core = draft->entry->unload_all->core_id = *(const int *)core;
  return NULL;
}

tpurr_error *tpurr_unload_all(tpurr_driver *driver, int core, tpurr_event *const *wait_for,
                              size_t wait_count, tpurr_event **event) {
  return door_submit(
      driver, (Operation){__func__, compose_unload_all, &core, wait_for, wait_count, NULL, event});
}

static Status *compose_compact(Draft *draft, const void *core) {
  draft->entry->request_case = STREAM_REQUEST__ENTRY__REQUEST_COMPACT;
  draft->entry->compact = message_new(draft->arena, &compact_request__descriptor);
  draft->core = draft->entry->compact->core_id = *(const int *)core;
  return NULL;
}

tpurr_error *tpurr_compact(tpurr_driver *driver, int core, tpurr_event *const *wait_for,
                           size_t wait_count, tpurr_event **event) {
  return door_submit(
      driver, (Operation){__func__, compose_compact, &core, wait_for, wait_count, NULL, event});
}
