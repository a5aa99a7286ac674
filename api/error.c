// The C API's errors and version.
#include "api/error.h"

_Static_assert((int)TPURR_UNAUTHENTICATED == STATUS_UNAUTHENTICATED, "the codes are the same");

const char *tpurr_version(void) {
  return TPURR_VERSION;
}

tpurr_code tpurr_error_code(const tpurr_error *error) {
  return (tpurr_code)status_code((const Status *)error);
}

const char *tpurr_error_message(const tpurr_error *error) {
  return status_message((const Status *)error);
}

void tpurr_error_free(tpurr_error *error) {
  status_free((Status *)error);
}
