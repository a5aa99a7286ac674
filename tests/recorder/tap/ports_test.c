// Getting in, tables of other versions, several plugins and clients, threads and fork.
#include "recorder/tap/ports.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/process.h"
#include "tests/recorder/tap/tapped.h"

TRACE_SUITE(tap_ports);

static void round_trip(void) {
  PJRT_Buffer *buffer = upload(host.devices[0], one_to_six);
  assert_holds(buffer, one_to_six);
  destroy(buffer);
}

// SQLite comes after this program, and is no dependency of the preloaded library.
Test(tap_ports, the_preloaded_dlsym_still_searches_from_its_caller) {
  void *library = dlopen(getenv("TPURR_PRELOAD"), RTLD_NOW | RTLD_LOCAL);
  cr_assert(library, "%s", dlerror());
  void *(*preloaded)(void *, const char *) = dlsym(library, "dlsym");
  cr_assert(preloaded && preloaded != dlsym);
  void *next = dlsym(RTLD_NEXT, "sqlite3_open");
  cr_assert(next && preloaded(RTLD_NEXT, "sqlite3_open") == next);
  cr_assert_null(preloaded(library, "GetPjrtApi"));
  cr_assert(strstr(dlerror(), "GetPjrtApi"));
}

static struct {
  PJRT_Api api;
  void *future_slots[2];
} odd;

static const PJRT_Api *odd_plugin(void) {
  return &odd.api;
}

Test(tap_ports, a_newer_table_keeps_its_version_extensions_and_unknown_slots) {
  odd.api = *GetPjrtApi();
  odd.api.struct_size = sizeof odd;
  odd.api.pjrt_api_version.minor_version = 150;
  odd.future_slots[1] = &odd;
  tapped_start(odd_plugin);
  const __typeof__(odd) *copy = (const void *)host.api;
  cr_assert(copy != &odd && copy->future_slots[1] == &odd);
  cr_assert_arr_eq(copy, &odd, offsetof(PJRT_Api, PJRT_Event_Destroy));
  round_trip();
  tapped_stop();
  ASSERT_SQL("SELECT value FROM meta WHERE key = 'plugin_api'", "0.150");
  assert_verifies(TRACE);
}

Test(tap_ports, an_older_table_is_not_used_past_its_end) {
  size_t size = offsetof(PJRT_Api, PJRT_TopologyDescription_Create);
  memset(&odd, 0xff, sizeof odd);
  memcpy(&odd, GetPjrtApi(), size);
  odd.api.struct_size = size;
  odd.api.pjrt_api_version.minor_version = 29;
  odd.api.PJRT_Buffer_UnsafePointer = NULL;
  tapped_start(odd_plugin);
  cr_assert_null(host.api->PJRT_Buffer_UnsafePointer);
  PJRT_LoadedExecutable *pair = compile(pair_program(), NO_BYTES);
  assert_pair_runs(pair, host.devices[0]);
  CALL(LoadedExecutable_Destroy, .executable = pair);
  tapped_stop();
  assert_verifies(TRACE);
}

Test(tap_ports, another_major_version_is_left_alone) {
  odd.api = *GetPjrtApi();
  odd.api.pjrt_api_version.major_version = 1;
  setenv(TAP_VARIABLE, TRACE, true);
  cr_assert_eq(tpurr_tap(odd_plugin)(), &odd.api);
}

Test(tap_ports, each_plugin_has_a_trace_and_its_clients_share_it) {
  GetApi *plugins[] = {GetPjrtApi, rich_plugin, GetPjrtApi};
  PJRT_Buffer *buffers[COUNT_OF(plugins)];
  const PJRT_Api *tables[COUNT_OF(plugins)];
  PJRT_Client *clients[COUNT_OF(plugins)];
  for (size_t i = 0; i < COUNT_OF(plugins); i++) {
    tapped_start(plugins[i]);
    buffers[i] = upload(host.devices[i], one_to_six);
    tables[i] = host.api;
    clients[i] = host.client;
  }
  for (size_t i = 0; i < COUNT_OF(plugins); i++) {
    host.api = tables[i];
    host.client = clients[i];
    assert_holds(buffers[i], one_to_six);
    destroy(buffers[i]);
    host_stop();
  }
  ports_finish();
  const char *downloads = "SELECT client, core FROM entries WHERE kind = 'transfer_from'";
  ASSERT_SQL(downloads, "1|0 2|2");
  cr_assert_str_eq(sql("test.child-1.trace", downloads), "1|1");
  ASSERT_NO_GAPS();
  assert_verifies(TRACE);
}

static void *run_steps(void *pair) {
  for (int i = 0; i < 25; i++) {
    assert_pair_runs(pair, host.devices[0]);
  }
  return NULL;
}

Test(tap_ports, threads_may_launch_at_once_while_checkpoints_are_taken) {
  setenv("TPURR_CHECKPOINT_EVERY", "10", true);
  tapped_start(GetPjrtApi);
  PJRT_LoadedExecutable *pair = compile(pair_program(), NO_BYTES);
  pthread_t threads[4];
  for (size_t i = 0; i < COUNT_OF(threads); i++) {
    cr_assert_eq(pthread_create(&threads[i], NULL, run_steps, pair), 0);
  }
  for (size_t i = 0; i < COUNT_OF(threads); i++) {
    pthread_join(threads[i], NULL);
  }
  CALL(LoadedExecutable_Destroy, .executable = pair);
  tapped_stop();
  ASSERT_SQL("SELECT count(*) FROM entries WHERE kind = 'launch' AND status = 0", "100");
  ASSERT_SQL("SELECT count(DISTINCT launch), count(payload) FROM checkpoints", "10|40");
  ASSERT_NO_GAPS();
  assert_verifies(TRACE);
}

Test(tap_ports, the_child_of_a_fork_leaves_the_trace_alone) {
  tapped_start(GetPjrtApi);
  PJRT_Buffer *buffer = upload(host.devices[0], one_to_six);
  assert_holds(buffer, one_to_six);
  pid_t child = fork();
  if (child == 0) {
    host.api->PJRT_Buffer_Delete(&ARGS(Buffer_Delete, .buffer = buffer));
    ports_finish();
    _exit(0);
  }
  int status = -1;
  cr_assert(waitpid(child, &status, 0) == child && status == 0);
  assert_holds(buffer, one_to_six);
  destroy(buffer);
  tapped_stop();
  ASSERT_KINDS("alloc transfer_to transfer_from transfer_from free");
  assert_verifies(TRACE);
}

Test(tap_ports, the_host_goes_on_without_a_trace) {
  cr_assert_eq(chdir("/proc"), 0);
  tapped_start(GetPjrtApi);
  round_trip();
  tapped_stop();
  cr_assert_neq(access(TRACE, F_OK), 0);
}

static PJRT_Error *accept_anything(PJRT_Client_BufferFromHostBuffer_Args *args) {
  args->buffer = NULL;
  return NULL;
}

// The array is one element over and over, so only the tap needs memory for all of it.
Test(tap_ports, a_failed_allocation_ends_the_trace_and_not_the_job) {
  odd.api = *GetPjrtApi();
  tapped_start(odd_plugin);
  odd.api.PJRT_Client_BufferFromHostBuffer = accept_anything;
  CALL(Client_BufferFromHostBuffer, .client = host.client, .data = one_to_six,
       .type = PJRT_Buffer_Type_F32, .dims = (int64_t[]){INT64_C(1) << 47}, .num_dims = 1,
       .byte_strides = (int64_t[]){0}, .num_byte_strides = 1, .device = host.devices[0]);
  odd.api = *GetPjrtApi();
  round_trip();
  tapped_stop();
  ASSERT_SQL("SELECT value LIKE '%memory%' FROM meta WHERE key = 'end_reason'", "1");
  ASSERT_KINDS("");
}
