// Processes, here threads, that meet in a key-value store and share process 0's simulator.
#include "api/share.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static Map texts;

// As JAX's does, it refuses to overwrite.
static Status *put(UNUSED void *context, Bytes key, Bytes value) {
  pthread_mutex_lock(&mutex);
  bool added = !map_get(&texts, key.data, key.size) &&
               map_put(&texts, key.data, key.size, strndup((const char *)value.data, value.size));
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&mutex);
  return added ? NULL : status_new(STATUS_ALREADY_EXISTS, "the key is taken");
}

static Status *get(UNUSED void *context, Bytes key, int64_t timeout, UNUSED Arena *arena,
                   Bytes *value) {
  int64_t deadline = clock_now() + timeout;
  pthread_mutex_lock(&mutex);
  while (!map_get(&texts, key.data, key.size) && clock_wait_until(&changed, &mutex, deadline)) {
  }
  const char *text = map_get(&texts, key.data, key.size);
  pthread_mutex_unlock(&mutex);
  if (!text)
    return status_new(timeout ? STATUS_DEADLINE_EXCEEDED : STATUS_NOT_FOUND, "no such key");
  *value = (Bytes){(const uint8_t *)text, strlen(text)};
  return NULL;
}

static const KeyValueStore store = {put, get};

static void clear_store(void) {
  map_clear(&texts, free);
}

TestSuite(share, .fini = clear_store, .timeout = 200);

typedef struct Process {
  const char *uri;
  int index;
  Share *share;
  Status *status;
} Process;

static void *open_as(void *argument) {
  Process *process = argument;
  Peers peers = {process->index, 2, DEFAULT_JOB_TIMEOUT, &store};
  process->status = share_open(process->uri, NULL, &peers, &process->share);
  return NULL;
}

static void open_both(Process processes[2]) {
  pthread_t thread;
  cr_assert_eq(pthread_create(&thread, NULL, open_as, &processes[1]), 0);
  open_as(&processes[0]);
  pthread_join(thread, NULL);
}

Test(share, each_meeting_is_at_the_slice_of_process_0) {
  const char *const uris[] = {"sim://v5e-4", "sim://v5e-16"};
  for (int round = 0; round < 2; round++) {
    Process processes[] = {{uris[round], 0}, {"sim://v2-8", 1}};
    open_both(processes);
    ASSERT_OK(status_first(processes[0].status, processes[1].status));
    cr_assert_str_eq(share_job(processes[0].share), share_job(processes[1].share));
    SystemInfo *info;
    ASSERT_OK(driver_system_info(share_driver(processes[1].share), test_arena(), &info));
    cr_assert(info->host_id == 1 && info->local_core[0]->id == (round ? 8 : 2));
    share_close(processes[1].share);
    share_close(processes[0].share);
  }
}

Test(share, the_others_hear_why_a_process_could_not_join) {
  Process processes[] = {{"sim://v5e-1", 0}, {"sim://", 1}};
  open_both(processes);
  ASSERT_FAILS(processes[0].status, STATUS_INVALID_ARGUMENT, "cannot share a slice of 1 chip");
  ASSERT_FAILS(processes[1].status, STATUS_ABORTED, "cannot share a slice of 1 chip");
}

Test(share, a_process_that_never_comes_is_named) {
  Share *share;
  ASSERT_FAILS(share_open("sim://", NULL, &(Peers){0, 2, MILLISECOND, &store}, &share),
               STATUS_DEADLINE_EXCEEDED, "process 1 of 2 has not opened the TPU");
  ASSERT_FAILS(share_open("sim://", "job", &(Peers){0, 2, MILLISECOND}, &share),
               STATUS_FAILED_PRECONDITION, "cannot find the others");
}
