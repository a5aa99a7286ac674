// The server's clean-up and flow control. tests/legacy drives it with independent peers.
#include <semaphore.h>

#include "base/clock.h"
#include "tests/driver/grpc/puppet.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"

TestSuite(server, .timeout = 60);

enum { LARGE = 12 << 20, LARGE_COUNT = 7 };

Test(server, an_idle_client_is_closed_but_a_waiting_one_is_not) {
  Puppet *puppet = puppet_start((PuppetOptions){.max_idle_seconds = 1});
  Session *session = puppet->session;
  int64_t slow = SUBMIT(0, entry_dealloc, id_make(session->client_id, 99));
  puppet_await_entries(puppet, 1);
  uint32_t idle = 0;
  ASSERT_OK(driver_open_client(puppet->remote, &idle));
  puppet_await_close(puppet, idle);
  cr_assert_not(puppet_has_closed(puppet, session->client_id));
  puppet_answer(puppet, slow);
  puppet_await_close(puppet, session->client_id);
  puppet_stop(puppet);
}

Test(server, stopping_closes_the_clients) {
  Puppet *puppet = puppet_start((PuppetOptions){0});
  cr_assert_not(puppet_has_closed(puppet, puppet->session->client_id));
  puppet_kill(puppet);
  cr_assert(puppet_has_closed(puppet, puppet->session->client_id));
  puppet_stop(puppet);
}

// A host that restarts behind a proxy counts its clients from the start again.
Test(server, a_broken_stream_spares_the_next_owner_of_an_id_that_it_carried) {
  static const uint8_t garbage[] = {0xFF, 0xFF};
  Puppet *puppet = puppet_start((PuppetOptions){0});
  Session *session = puppet->session;
  int64_t carried = SUBMIT(0, entry_dealloc, id_make(session->client_id, 99));
  puppet_answer(puppet, carried);
  ASSERT_OK(session_status(session, carried));
  ASSERT_OK(driver_close_client(puppet->remote, session->client_id));
  puppet_forget_clients(puppet);

  Driver *other = puppet_connect(puppet, "");
  uint32_t reused = 0;
  ASSERT_OK(driver_open_client(other, &reused));
  cr_assert_eq(reused, id_client(carried));

  ASSERT_OK(driver_open_client(puppet->remote, &session->client_id));
  SUBMIT(0, entry_dealloc, id_make(session->client_id, 99));
  StreamRequest request = STREAM_REQUEST__INIT;
  stream_submit(session->streams[0], &request, (Bytes){garbage, sizeof garbage});
  puppet_await_close(puppet, session->client_id);
  cr_assert_not(puppet_has_closed(puppet, reused));
  driver_destroy(other);
  puppet_stop(puppet);
}

Test(server, reading_slows_down_for_unanswered_entries_but_does_not_stop) {
  Puppet *puppet = puppet_start((PuppetOptions){.extended = true});
  Session *session = puppet->session;
  const void *data = arena_alloc(test_arena(), LARGE, 1);
  int64_t start = clock_now();
  for (int i = 0; i < LARGE_COUNT; i++) {
    SUBMIT(0, entry_upload, 1, data, LARGE);
  }
  puppet_await_entries(puppet, LARGE_COUNT);
  // The last entry is two windows in, and each opens after a quarter of a second.
  cr_assert_geq(clock_now() - start, 500 * MILLISECOND);
  puppet_stop(puppet);
}

typedef struct SlowReader {
  sem_t may_read;
  size_t bytes;
} SlowReader;

static void read_slowly(void *context, const StreamResponse *response, UNUSED Bytes wire) {
  SlowReader *reader = context;
  sem_wait(&reader->may_read);
  reader->bytes += response->entry[0]->transfer_from->data.len;
  sem_post(&reader->may_read);
}

Test(server, a_client_that_does_not_read_never_blocks_the_driver) {
  Puppet *puppet = puppet_start((PuppetOptions){.extended = true});
  SlowReader reader = {0};
  sem_init(&reader.may_read, 0, 0);
  Stream *stream = NULL;
  ASSERT_OK(driver_open_stream(puppet->remote, (Listener){read_slowly, &reader}, &stream));
  RequestEntry *entries[LARGE_COUNT];
  for (int i = 0; i < LARGE_COUNT; i++) {
    entries[i] = entry_download(puppet->session, 1);
  }
  stream_submit_entries(stream, entries, LARGE_COUNT);
  Bytes data = {arena_alloc(test_arena(), LARGE, 1), LARGE};
  for (int i = 0; i < LARGE_COUNT; i++) {
    puppet_answer_data(puppet, entries[i]->operation_id, data);
  }
  sem_post(&reader.may_read);
  stream_close(stream);
  cr_assert_eq(reader.bytes, (size_t)LARGE * LARGE_COUNT);
  puppet_stop(puppet);
}

Test(server, only_this_machine_counts_as_loopback) {
  const char *const near[] = {"127.0.0.1:1", "127.9.9.9:0", "[::1]:1", "localhost:8470"};
  const char *const far[] = {"0.0.0.0:1", "[::]:1", "0:1", "192.0.2.1:1", "128.0.0.1:1"};
  for (size_t i = 0; i < COUNT_OF(near); i++) {
    cr_assert(address_is_loopback(near[i]), "%s", near[i]);
  }
  for (size_t i = 0; i < COUNT_OF(far); i++) {
    cr_assert_not(address_is_loopback(far[i]), "%s", far[i]);
  }
}

Test(server, listening_beyond_loopback_must_be_asked_for) {
  const char *address = "0.0.0.0:0";
  TlsFiles tls = {"ca.pem", "cert.pem", "key.pem"};
  ASSERT_FAILS(server_check_options(&(ServerOptions){address}), STATUS_PERMISSION_DENIED,
               "--tls-key, or --insecure");
  ASSERT_OK(server_check_options(&(ServerOptions){address, tls}));
  ASSERT_OK(server_check_options(&(ServerOptions){address, .insecure = true}));
  ASSERT_FAILS(server_check_options(&(ServerOptions){address, tls, .insecure = true}),
               STATUS_INVALID_ARGUMENT, "either");
}
