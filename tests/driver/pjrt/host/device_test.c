// What needs a plugin with host transfers and memory figures, or one that a test can hold up.
#include <dlfcn.h>
#include <stdlib.h>

#include "tests/driver/pjrt/host/fixture.h"
#include "tests/driver/pjrt/host/mock/plugin.h"

TestSuite(own_plugin, .init = start, .fini = stop, .timeout = 60);

Test(own_plugin, memory_figures_are_passed_on) {
  put(2, sums);
  int64_t id = SUBMIT(0, entry_memory_stats, 2);
  const MemoryStatsResponse *usage = session_response(session, id)->memory_stats;
  cr_assert(usage->bytes_in_use >= (int64_t)sizeof sums && usage->bytes_in_use < 1 << 20);
  cr_assert(usage->has_bytes_limit && usage->bytes_limit > 1 << 30);
}

// Launches "talk", and checks its transfer to the host.
static int64_t start_talking(void) {
  int64_t talk = SUBMIT(0, entry_compile_module, talk_program(), 1);
  cr_assert(session_response(session, talk)->compile->executable->has_host_transfers);
  int64_t x = put(0, one_to_six);
  int64_t launched = SUBMIT(0, entry_launch, talk, HANDLES(x), 1, NULL);
  const HostExchangeResponse *sent =
      session_response(session, SUBMIT(0, entry_exchange, launched, NO_BYTES))->host_exchange;
  cr_assert(sent && sent->to_host && sent->channel_id == SEND_CHANNEL);
  cr_assert_eq(sent->data.len, sizeof sums);
  cr_assert_arr_eq(sent->data.data, one_to_six, sizeof sums);
  return launched;
}

static void await_question(int64_t launched) {
  const HostExchangeResponse *asked =
      session_response(session, SUBMIT(0, entry_exchange, launched, NO_BYTES))->host_exchange;
  cr_assert(asked && !asked->to_host && asked->channel_id == RECV_CHANNEL);
  cr_assert_arr_eq(asked->shape->dimensions, matrix_dims, 2 * sizeof(int64_t));
}

static void fail_exchange(int64_t launched) {
  RequestEntry *entry = entry_exchange(session, launched, NO_BYTES);
  entry->host_exchange->status = message_new(test_arena(), &status_message__descriptor);
  entry->host_exchange->status->code = STATUS_OUT_OF_RANGE;
  entry->host_exchange->status->message = "the host gave up";
  session_submit(session, 0, entry);
  ASSERT_FAILS(STATUS(0, entry_download, launched + 1), STATUS_OUT_OF_RANGE, "the host gave up");
}

Test(own_plugin, a_launch_talks_to_its_host) {
  int64_t launched = start_talking();
  await_question(launched);
  Bytes reply = {(const uint8_t *)twos_and_threes, sizeof twos_and_threes};
  cr_assert_null(
      session_response(session, SUBMIT(0, entry_exchange, launched, reply))->host_exchange);
  assert_download(launched + 1, sums);
}

Test(own_plugin, the_hosts_failure_fails_the_launch) {
  fail_exchange(start_talking());
  int64_t launched = start_talking();
  await_question(launched);
  fail_exchange(launched);
}

Test(own_plugin, closing_ends_a_launch_that_waits_for_its_host) {
  int64_t launched = start_talking();
  ASSERT_OK(driver_close_client(session->driver, session->client_id));
  ASSERT_FAILS(session_status(session, launched), STATUS_CANCELLED, "closed");
}

static __typeof__(mock_launch_count) *launch_count;
static __typeof__(mock_end_launch) *end_launch;
static int64_t pair;

static void start_holding(void) {
  start_on(getenv("TPURR_MOCK_PLUGIN"), "env.MOCK_HOLD=1");
  void *mock = dlopen(getenv("TPURR_MOCK_PLUGIN"), RTLD_NOW);
  launch_count = dlsym(mock, "mock_launch_count");
  end_launch = dlsym(mock, "mock_end_launch");
  pair = SUBMIT(0, entry_compile_module, pair_program(), 1);
}

TestSuite(held, .init = start_holding, .fini = stop, .timeout = 60);

Test(held, the_plugin_has_the_next_steps_before_the_first_ends) {
  int64_t state = put(0, one_to_six);
  int64_t y = put(0, twos_and_threes);
  int64_t steps[3];
  for (int i = 0; i < 3; i++) {
    steps[i] = SUBMIT(i / 2, entry_launch, pair, HANDLES(state, y), 2, HANDLES(state));
    state = steps[i] + 1;
  }
  int64_t waiter =
      session_submit(session, 2, entry_after(entry_download(session, y), HANDLES(steps[2])));
  cr_assert_eq(launch_count(), 3);
  for (int i = 0; i < 3; i++) {
    cr_assert(!session_has_answer(session, steps[i]) && !session_has_answer(session, waiter));
    end_launch(i, PJRT_Error_Code_OK);
    ASSERT_OK(session_status(session, steps[i]));
  }
  ASSERT_OK(session_status(session, waiter));
  assert_download(state, (float[]){7, 8, 9, 13, 14, 15});
}

Test(held, a_late_failure_reaches_waiters_and_outputs) {
  int64_t x = put(0, one_to_six);
  int64_t step = SUBMIT(0, entry_launch, pair, HANDLES(x, x), 2, NULL);
  int64_t waiter =
      session_submit(session, 1, entry_after(entry_download(session, x), HANDLES(step)));
  end_launch(0, PJRT_Error_Code_DATA_LOSS);
  ASSERT_FAILS(session_status(session, step), STATUS_DATA_LOSS, "launch: the device caught fire");
  ASSERT_FAILS(session_status(session, waiter), STATUS_DATA_LOSS, "caught fire");
  ASSERT_FAILS(STATUS(0, entry_download, step + 1), STATUS_DATA_LOSS, "caught fire");
  assert_download(x, one_to_six);
}

// Returns an execute that writes `first` and `second`.
static int64_t execute_into(int64_t first, int64_t second) {
  int64_t x = put(0, one_to_six);
  int64_t loaded = SUBMIT(0, entry_load, 0, pair);
  return SUBMIT(0, entry_execute, loaded, HANDLES(x, x), HANDLES(first, second));
}

Test(held, the_last_write_decides_whether_a_buffer_is_sound) {
  int64_t first = put(0, sums);
  int64_t second = put(0, sums);
  execute_into(first, second);
  ASSERT_OK(STATUS(0, entry_upload, first, products, sizeof products));
  end_launch(0, PJRT_Error_Code_INTERNAL);
  assert_download(first, products);
  ASSERT_FAILS(STATUS(0, entry_download, second), STATUS_INTERNAL, "caught fire");

  execute_into(first, second);
  ASSERT_FAILS(STATUS(0, entry_upload, first, sums, 4), STATUS_INVALID_ARGUMENT, "wrong size");
  end_launch(1, PJRT_Error_Code_OK);
  ASSERT_FAILS(STATUS(0, entry_download, first), STATUS_INVALID_ARGUMENT, "wrong size");
  assert_download(second, (float[]){1, 4, 9, 16, 25, 36});
}
