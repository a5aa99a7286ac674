// The result of anything that can fail: NULL for success, else a code and a message.
//
// Whoever receives a Status owns it, and must return, wrap or free it. A Status never changes, so
// any thread may read it. Making one cannot fail: without memory it is status_out_of_memory().
#pragma once

#include "base/attributes.h"

// gRPC's canonical codes, which the wire protocol and PJRT share.
typedef enum StatusCode {
  STATUS_OK = 0,
  STATUS_CANCELLED = 1,
  STATUS_UNKNOWN = 2,
  STATUS_INVALID_ARGUMENT = 3,
  STATUS_DEADLINE_EXCEEDED = 4,
  STATUS_NOT_FOUND = 5,
  STATUS_ALREADY_EXISTS = 6,
  STATUS_PERMISSION_DENIED = 7,
  STATUS_RESOURCE_EXHAUSTED = 8,
  STATUS_FAILED_PRECONDITION = 9,
  STATUS_ABORTED = 10,
  STATUS_OUT_OF_RANGE = 11,
  STATUS_UNIMPLEMENTED = 12,
  STATUS_INTERNAL = 13,
  STATUS_UNAVAILABLE = 14,
  STATUS_DATA_LOSS = 15,
  STATUS_UNAUTHENTICATED = 16,
} StatusCode;

typedef struct Status Status;

// Returns from the calling function if `expression` fails.
#define TRY(expression)            \
  do {                             \
    Status *tried_ = (expression); \
    if (tried_) return tried_;     \
  } while (0)

// A failure with a printf-style message.
#define status_new(code, ...) status_known_failure(status_format(code, NULL, __VA_ARGS__))

// The same, followed by ": " and the text for `errno`, which also picks the code.
#define status_from_errno(...) status_known_failure(status_format_errno(__VA_ARGS__))

#define status_out_of_memory() status_known_failure(status_shared_out_of_memory())

// Consumes `status` and puts printf-style context and ": " before its message. Success stays
// success, and the context is then not evaluated.
#define status_wrap(status, ...)                                                                   \
  ({                                                                                               \
    Status *cause_ = (status);                                                                     \
    cause_ ? status_known_failure(status_format(status_code(cause_), cause_, __VA_ARGS__)) : NULL; \
  })

// Another reference to `status`, which may be NULL.
MUST_USE Status *status_retain(Status *status);

// Drops a reference. Accepts NULL.
void status_free(Status *status);

// The first of two results that failed. Consumes both.
MUST_USE static inline Status *status_first(Status *first, Status *second) {
  if (!first) return second;
  status_free(second);
  return first;
}

StatusCode status_code(const Status *status);

// Lives as long as `status`. Empty for success.
const char *status_message(const Status *status);

// "NOT_FOUND" and so on; "UNKNOWN" for a number that is no code.
const char *status_code_name(StatusCode code);

// What the macros above are made of. They are macros so that static analysis can see that their
// result is a failure.
MUST_USE Status *status_format(StatusCode code, Status *cause, const char *format, ...)
    PRINTF_LIKE(3);
MUST_USE Status *status_format_errno(const char *format, ...) PRINTF_LIKE(1);
MUST_USE Status *status_shared_out_of_memory(void);

MUST_USE static inline Status *status_known_failure(Status *status) {
  if (!status) __builtin_unreachable();
  return status;
}
