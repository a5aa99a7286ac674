// Rows whose columns contradict their messages, as an editor leaves them who mends the checksums.
#include "recorder/reader.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"

static Status *decode_compile_as(const char *kind, Bytes digest) {
  RequestEntry entry = STREAM_REQUEST__ENTRY__INIT;
  entry.request_case = STREAM_REQUEST__ENTRY__REQUEST_COMPILE;
  entry.compile = &(CompileRequest)COMPILE_REQUEST__INIT;
  EntryRow row = {.kind = kind, .request_payload = digest};
  ASSERT_OK(message_pack(test_arena(), &entry, &row.request));
  return row_request(&row, NULL, test_arena(), &(RequestEntry *){NULL});
}

TestSuite(payloads, .timeout = 120);

Test(payloads, a_row_must_name_the_kind_of_its_request) {
  Bytes digest = {(const uint8_t[8]){1}, 8};
  ASSERT_OK(decode_compile_as("compile", digest));
  ASSERT_FAILS(decode_compile_as("c}mpile", digest), STATUS_DATA_LOSS, "is a compile");
  ASSERT_FAILS(decode_compile_as("transfer_to", NO_BYTES), STATUS_DATA_LOSS, "is a compile");
  ASSERT_FAILS(decode_compile_as("unknown", digest), STATUS_DATA_LOSS, "is a compile");
}

Test(payloads, a_release_that_did_not_know_the_kind_left_a_sound_row) {
  ASSERT_OK(decode_compile_as("unknown", NO_BYTES));
}
