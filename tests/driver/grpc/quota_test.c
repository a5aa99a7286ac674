// What one connection may hold, while another goes on. tests/legacy tries the default figures.
#include "driver/grpc/quota.h"

#include "tests/driver/grpc/puppet.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"

TestSuite(quota, .timeout = 60);

static void assert_serves(Puppet *puppet, Session *session, int stream) {
  int64_t id = SUBMIT(stream, entry_alloc, 0, SHAPE(TYPE_F32));
  puppet_answer(puppet, id);
  ASSERT_OK(session_status(session, id));
}

static void assert_serves_another_connection(Puppet *puppet) {
  Driver *other = puppet_connect(puppet, "");
  Session *session = session_open(other);
  assert_serves(puppet, session, 0);
  session_close(session);
  driver_destroy(other);
}

Test(quota, a_client_too_many_is_refused_until_another_has_closed) {
  Puppet *puppet = puppet_start((PuppetOptions){.quota = {SESSION_STREAMS}});
  uint32_t id = 0;
  for (int i = 1; i < SESSION_STREAMS; i++) {
    ASSERT_OK(driver_open_client(puppet->remote, &id));
  }
  ASSERT_FAILS(driver_open_client(puppet->remote, &id), STATUS_RESOURCE_EXHAUSTED, "4 clients");
  assert_serves(puppet, puppet->session, 0);
  assert_serves_another_connection(puppet);
  ASSERT_OK(driver_close_client(puppet->remote, id));
  ASSERT_OK(driver_open_client(puppet->remote, &id));
  puppet_stop(puppet);
}

Test(quota, a_stream_too_many_fails_only_the_client_that_uses_it) {
  Puppet *puppet = puppet_start((PuppetOptions){.quota = {SESSION_STREAMS}});
  for (int stream = 0; stream < SESSION_STREAMS; stream++) {
    assert_serves(puppet, puppet->session, stream);
  }
  Session *session = session_open(puppet->remote);
  ASSERT_FAILS(STATUS(0, entry_alloc, 0, SHAPE(TYPE_F32)), STATUS_RESOURCE_EXHAUSTED, "4 streams");
  session_close(session);
  assert_serves(puppet, puppet->session, 0);
  assert_serves_another_connection(puppet);
  puppet_stop(puppet);
}

// With a quota of one byte, each stream holds one message at a time.
Test(quota, past_its_unanswered_requests_a_connection_reads_only_streams_that_hold_none) {
  Puppet *puppet = puppet_start((PuppetOptions){.quota = {.unanswered = 1}});
  Session *session = puppet->session;
  int64_t first = SUBMIT(0, entry_alloc, 0, SHAPE(TYPE_F32));
  puppet_await_entries(puppet, 1);
  int64_t behind = SUBMIT(0, entry_alloc, 0, SHAPE(TYPE_F32));
  assert_serves(puppet, session, 1);
  assert_serves_another_connection(puppet);
  puppet_answer(puppet, first);
  puppet_answer(puppet, behind);
  cr_assert_eq(puppet->arrivals[3], behind);
  puppet_stop(puppet);
}

static size_t count_allowed(Holding holding, Quota quota, size_t cores) {
  Accounts accounts;
  accounts_init(&accounts, quota);
  accounts_note_slice(&accounts, &(SystemInfo){.n_local_core = cores});
  Account *account = NULL;
  size_t count = 0;
  Status *refusal = NULL;
  while (!(refusal = accounts_charge(&accounts, "peer", holding, &account))) {
    count++;
  }
  ASSERT_FAILS(refusal, STATUS_RESOURCE_EXHAUSTED, "open already");
  for (size_t i = 0; i < count; i++) {
    account_give_back(account, holding);
  }
  return count;
}

// JAX 0.2 opens a stream for each core, and one more.
Test(quota, several_clients_fit_on_the_largest_slice_even_behind_a_proxy) {
  const size_t cores = 65536;
  cr_assert_geq(count_allowed(HOLDING_STREAM, (Quota){0}, cores), 4 * (cores + 1));
  cr_assert_geq(count_allowed(HOLDING_STREAM, (Quota){.for_proxy = true}, cores), 2 * (cores + 1));
}

Test(quota, unary_calls_have_a_limit_that_a_small_quota_does_not_lower) {
  cr_assert_eq(count_allowed(HOLDING_CALL, (Quota){1}, 8), 4096);
}
