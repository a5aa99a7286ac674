// Failures and their context.
#include "base/status.h"

#include <errno.h>

#include "tests/support/assertions.h"

Test(status, context_goes_first_and_keeps_the_code) {
  Status *cause = status_new(STATUS_NOT_FOUND, "no core %d", 9);
  Status *wrapped = status_wrap(status_retain(cause), "load %s", "100%s");
  cr_assert_str_eq(status_message(wrapped), "load 100%s: no core 9");
  cr_assert_str_eq(status_code_name(status_code(wrapped)), "NOT_FOUND");
  ASSERT_FAILS(status_first(cause, wrapped), STATUS_NOT_FOUND, "no core 9");
}

Test(status, success_stays_success) {
  int evaluations = 0;
  ASSERT_OK(status_wrap(NULL, "%d", ++evaluations));
  cr_assert_eq(evaluations, 0);
}

Test(status, errno_picks_the_code) {
  errno = EEXIST;
  ASSERT_FAILS(status_from_errno("create %s", "a"), STATUS_ALREADY_EXISTS, "create a: File exists");
}

Test(status, a_message_is_valid_utf8) {
  ASSERT_FAILS(status_new(STATUS_ABORTED, "%s", "é \xFF\xC3 \xE2\x82"), STATUS_ABORTED, "é ?? ??");
}
