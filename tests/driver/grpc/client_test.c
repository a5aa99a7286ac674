// The grpc:// back end against a server that is old, wrong, slow or dead.
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/schemes.h"
#include "driver/grpc/ledger.h"
#include "tests/driver/grpc/puppet.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"

static Puppet *puppet;
static Session *session;

static void start(PuppetOptions options) {
  puppet = puppet_start(options);
  session = puppet->session;
}

static void stop(void) {
  if (puppet) puppet_stop(puppet);
}

TestSuite(client, .timeout = 60, .fini = stop);

static const Shape eight_bytes = {TYPE_F32, 1, (const int64_t[]){2}};
static const uint8_t zeros[9];
static const uint8_t garbage[] = {0xFF, 0xFF};

static int64_t allocate(int stream) {
  int64_t buffer = SUBMIT(stream, entry_alloc, 0, eight_bytes);
  puppet_answer(puppet, buffer);
  ASSERT_OK(session_status(session, buffer));
  return buffer;
}

static Status *download_answered_with(int64_t buffer, size_t size) {
  int64_t id = SUBMIT(0, entry_download, buffer);
  puppet_answer_data(puppet, id, (Bytes){zeros, size});
  return session_status(session, id);
}

Test(client, a_download_of_the_wrong_size_is_data_loss) {
  start((PuppetOptions){0});
  int64_t buffer = allocate(0);
  ASSERT_FAILS(download_answered_with(buffer, 7), STATUS_DATA_LOSS, "7 bytes of a buffer of 8");
  cr_assert_null(response_payload(session_response(session, buffer + 1)));
  ASSERT_FAILS(download_answered_with(buffer, 9), STATUS_DATA_LOSS, "9 bytes of a buffer of 8");
  ASSERT_OK(download_answered_with(buffer, 8));
}

Test(client, success_without_a_result_is_data_loss) {
  start((PuppetOptions){0});
  int64_t ids[2];
  ids[0] = SUBMIT(0, entry_download, allocate(0));
  ids[1] = SUBMIT(0, entry_compile, (Bytes){zeros, 1}, 1);
  for (size_t i = 0; i < COUNT_OF(ids); i++) {
    puppet_answer(puppet, ids[i]);
    ASSERT_FAILS(session_status(session, ids[i]), STATUS_DATA_LOSS, "no result");
  }
}

Test(client, an_old_server_never_sees_extensions_or_their_dependants) {
  start((PuppetOptions){.extended = false});
  int64_t buffer = allocate(0);
  int64_t launch = SUBMIT(0, entry_launch, buffer, NULL, 2, NULL);
  ASSERT_FAILS(session_status(session, launch), STATUS_UNIMPLEMENTED, "launch entry");
  ASSERT_FAILS(STATUS(1, entry_download, launch + 2), STATUS_UNIMPLEMENTED, "launch entry");
  ASSERT_FAILS(STATUS(1, entry_copy, launch + 1, buffer), STATUS_UNIMPLEMENTED, "launch entry");
  ASSERT_FAILS(STATUS(2, entry_download, buffer), STATUS_UNIMPLEMENTED, "launch entry");

  puppet_answer(puppet, SUBMIT(0, entry_upload, buffer, zeros, 8));
  ASSERT_OK(download_answered_with(buffer, 8));
  cr_assert_eq(puppet->arrival_count, 3);
}

Test(client, a_server_that_advertises_extensions_gets_them) {
  start((PuppetOptions){.extended = true});
  int64_t launch = SUBMIT(0, entry_launch, allocate(0), NULL, 2, NULL);
  puppet_answer(puppet, launch);
  ASSERT_OK(session_status(session, launch));
}

Test(client, an_entry_past_the_limit_of_protobuf_fails_only_its_dependants) {
  start((PuppetOptions){.extended = true});
  int64_t buffer = allocate(0);
  RequestEntry *upload = entry_upload(session, buffer, zeros, 0);
  upload->transfer_to->data.len = (size_t)1 << 31;  // Refused before it is read.
  session_submit(session, 0, upload);
  ASSERT_FAILS(STATUS(0, entry_download, buffer), STATUS_RESOURCE_EXHAUSTED, "2 GiB");
  ASSERT_OK(download_answered_with(allocate(0), 8));
}

Test(client, ids_of_a_closed_or_reset_client_are_stale) {
  start((PuppetOptions){0});
  for (int reset = 0; reset < 2; reset++) {
    int64_t buffer = allocate(0);
    int64_t pending = SUBMIT(0, entry_download, buffer);
    ASSERT_OK(reset ? driver_reset(puppet->remote)
                    : driver_close_client(puppet->remote, session->client_id));
    ASSERT_FAILS(session_status(session, pending), STATUS_CANCELLED, "");
    ASSERT_FAILS(STATUS(0, entry_download, buffer), STATUS_FAILED_PRECONDITION, "was closed");
    ASSERT_OK(driver_open_client(puppet->remote, &session->client_id));
    ASSERT_FAILS(STATUS(0, entry_download, buffer), STATUS_FAILED_PRECONDITION, "is stale");
  }
}

Test(client, entries_share_writes_and_keep_their_order) {
  enum { COUNT = 1000 };
  start((PuppetOptions){0});
  RequestEntry *entries[COUNT];
  for (int i = 0; i < COUNT; i++) {
    entries[i] = entry_alloc(session, 0, eight_bytes);
  }
  stream_submit_entries(session->streams[0], entries, COUNT / 2);
  puppet_await_entries(puppet, COUNT / 2);
  cr_assert_eq(puppet->message_count, 1);
  for (int i = COUNT / 2; i < COUNT; i++) {
    session_submit(session, 0, entries[i]);
  }
  puppet_await_entries(puppet, COUNT);
  for (int i = 0; i < COUNT; i++) {
    cr_assert_eq(puppet->arrivals[i], entries[i]->operation_id);
  }
}

static void submit_with_wire(int stream, RequestEntry *entry, Bytes wire) {
  StreamRequest request = STREAM_REQUEST__INIT;
  request.n_entry = 1;
  request.entry = &entry;
  stream_submit(session->streams[stream], &request, wire);
}

Test(client, a_wire_form_is_passed_on_unchanged) {
  // An entry whose id, 1 << 44 | 1, comes before its dealloc. protobuf-c would put it after.
  static const uint8_t wire[] = {0xF2, 1,    13,   0xA8, 1,    0x81, 0x80, 0x80,
                                 0x80, 0x80, 0x80, 4,    0x1A, 2,    8,    7};
  start((PuppetOptions){.extended = true});
  submit_with_wire(0, entry_dealloc(session, 7), (Bytes){wire, sizeof wire});
  puppet_await_entries(puppet, 1);
  cr_assert_eq(puppet->arrivals[0], id_make(1, 1));
  cr_assert_eq(puppet->last_wire.size, sizeof wire);
  cr_assert_arr_eq(puppet->last_wire.data, wire, sizeof wire);
}

Test(client, pending_and_later_entries_fail_when_the_server_dies) {
  start((PuppetOptions){0});
  int64_t buffer = allocate(0);
  int64_t pending = SUBMIT(1, entry_download, buffer);
  puppet_await_entries(puppet, 2);
  puppet_kill(puppet);
  ASSERT_FAILS(session_status(session, pending), STATUS_UNAVAILABLE, "grpc://127.0.0.1:");
  for (int stream = 0; stream < SESSION_STREAMS; stream++) {
    ASSERT_FAILS(STATUS(stream, entry_download, buffer), STATUS_UNAVAILABLE, "grpc://127.0.0.1:");
  }
}

Test(client, a_stream_that_ends_early_fails_its_client_on_every_stream) {
  start((PuppetOptions){0});
  Session *bystander = session_open(puppet->remote);
  RequestEntry *lost = entry_alloc(session, 0, eight_bytes);
  int64_t dependant = SUBMIT(1, entry_download, lost->operation_id);
  submit_with_wire(0, lost, (Bytes){garbage, sizeof garbage});
  ASSERT_FAILS(session_status(session, dependant), STATUS_INVALID_ARGUMENT, "not a StreamRequest");

  int64_t unharmed = session_submit(bystander, 0, entry_alloc(bystander, 0, eight_bytes));
  puppet_answer(puppet, unharmed);
  ASSERT_OK(session_status(bystander, unharmed));
  session_close(bystander);
}

Test(client, a_response_that_does_not_parse_is_data_loss) {
  start((PuppetOptions){0});
  int64_t id = SUBMIT(0, entry_alloc, 0, eight_bytes);
  puppet_answer_wire(puppet, id, (Bytes){garbage, sizeof garbage});
  ASSERT_FAILS(session_status(session, id), STATUS_DATA_LOSS, "StreamResponse");
}

Test(client, a_response_to_nothing_is_dropped) {
  static const uint8_t success_of_id_9[] = {0xA2, 1, 6, 0x52, 2, 8, 0, 0x58, 9};
  start((PuppetOptions){0});
  int64_t id = SUBMIT(0, entry_alloc, 0, eight_bytes);
  puppet_answer_wire(puppet, id, (Bytes){success_of_id_9, sizeof success_of_id_9});
  allocate(0);
  cr_assert_not(session_has_answer(session, id));
  cr_assert_not(session_has_answer(session, 9));
}

Test(client, a_unary_call_has_a_deadline) {
  start((PuppetOptions){0});
  Driver *hasty = puppet_connect(puppet, "timeout=0.1");
  puppet_freeze(puppet, true);
  ASSERT_FAILS(driver_open_client(hasty, &(uint32_t){0}), STATUS_DEADLINE_EXCEEDED,
               "Open on grpc://");
  puppet_freeze(puppet, false);
  driver_destroy(hasty);
}

Test(client, a_close_that_fails_still_cancels_what_is_pending) {
  start((PuppetOptions){0});
  int64_t pending = SUBMIT(0, entry_alloc, 0, eight_bytes);
  puppet_refuse_closes(puppet, true);
  ASSERT_FAILS(driver_close_client(puppet->remote, session->client_id), STATUS_INTERNAL, "refuses");
  ASSERT_FAILS(session_status(session, pending), STATUS_CANCELLED, "was closed");
  puppet_refuse_closes(puppet, false);
  puppet_answer(puppet, pending);
}

// A port of this test's own, on which nothing listens.
static int reserve_port(int *port) {
  int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  cr_assert_eq(bind(descriptor, (struct sockaddr *)&address, size), 0);
  cr_assert_eq(getsockname(descriptor, (struct sockaddr *)&address, &size), 0);
  *port = ntohs(address.sin_port);
  return descriptor;
}

Test(client, connecting_has_a_deadline) {
  int port = 0;
  int descriptor = reserve_port(&port);
  Driver *driver = NULL;
  const char *uri = arena_printf(test_arena(), "grpc://127.0.0.1:%d?connect_timeout=0.1", port);
  ASSERT_FAILS(driver_open(uri, &driver), STATUS_UNAVAILABLE, "no server answered");
  close(descriptor);
}

Test(client, an_http_proxy_is_not_used) {
  int port = 0;
  int descriptor = reserve_port(&port);
  setenv("grpc_proxy", arena_printf(test_arena(), "http://127.0.0.1:%d", port), true);
  setenv("no_grpc_proxy", "", true);
  start((PuppetOptions){0});
  allocate(0);
  close(descriptor);
}

Test(client, the_address_may_end_with_a_slash) {
  start((PuppetOptions){0});
  Driver *driver = NULL;
  const char *uri = arena_printf(test_arena(), "grpc://%s/", server_address(puppet->server));
  ASSERT_OK(driver_open(uri, &driver));
  driver_destroy(driver);
}

Test(client, a_bad_uri_is_refused) {
  static const char *const cases[][2] = {
      {"grpc://", "HOST:PORT"},
      {"grpc://127.0.0.1", "HOST:PORT"},
      {"grpc://:80", "HOST:PORT"},
      {"grpc://127.0.0.1:99999", "HOST:PORT"},
      {"grpc://127.0.0.1:0/path", "HOST:PORT"},
      {"grpc://127.0.0.1:0?timeout=0", "timeout"},
      {"grpc://127.0.0.1:0?colour=red", "colour"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    Driver *driver = NULL;
    ASSERT_FAILS(driver_open(cases[i][0], &driver), STATUS_INVALID_ARGUMENT, cases[i][1]);
  }
}

Test(client, the_ledger_keeps_only_live_buffers) {
  session = ARENA_NEW(test_arena(), Session);
  Ledger ledger = {0};
  Expectation expectation;
  RequestEntry *alloc = entry_alloc(session, 0, eight_bytes);
  ASSERT_OK(ledger_admit(&ledger, alloc, &expectation));
  ASSERT_OK(ledger_admit(&ledger, entry_download(session, alloc->operation_id), &expectation));
  cr_assert_eq(map_count(&ledger.lines), 1);
  ASSERT_OK(ledger_admit(&ledger, entry_dealloc(session, alloc->operation_id), &expectation));
  cr_assert_eq(map_count(&ledger.lines), 0);
}
