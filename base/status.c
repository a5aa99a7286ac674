// Reference-counted failures.
#include "base/status.h"

#include <errno.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Status {
  atomic_int references;
  StatusCode code;
  char *message;
};

static Status out_of_memory = {.code = STATUS_RESOURCE_EXHAUSTED, .message = "out of host memory"};

Status *status_shared_out_of_memory(void) {
  return &out_of_memory;
}

// Messages quote names from programs and files, and go on to protobuf strings and Python.
static void replace_invalid_utf8(char *text) {
  iconv_t converter = iconv_open("UTF-8", "UTF-8");
  if ((intptr_t)converter == -1) return;
  for (size_t left = strlen(text); left > 0;) {
    char discarded[256];
    size_t result =
        iconv(converter, &text, &left, &(char *){discarded}, &(size_t){sizeof discarded});
    if (result == (size_t)-1 && errno != E2BIG) *text = '?';
  }
  iconv_close(converter);
}

// The formatted text, then ": " and `cause` if there is one.
static Status *create(StatusCode code, const char *cause, const char *format, va_list arguments) {
  char *text = NULL;
  if (vasprintf(&text, format, arguments) < 0) return &out_of_memory;
  replace_invalid_utf8(text);
  size_t size = strlen(text) + (cause ? strlen(cause) + 2 : 0) + 1;
  Status *status = malloc(sizeof *status + size);
  if (status) {
    *status = (Status){.references = 1, .code = code, .message = (char *)(status + 1)};
    snprintf(status->message, size, "%s%s%s", text, cause ? ": " : "", cause ? cause : "");
  }
  free(text);
  return status ? status : &out_of_memory;
}

Status *status_format(StatusCode code, Status *cause, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Status *status = create(code, cause ? cause->message : NULL, format, arguments);
  va_end(arguments);
  status_free(cause);
  return status;
}

static StatusCode code_for_errno(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR: return STATUS_NOT_FOUND;
    case EEXIST: return STATUS_ALREADY_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS: return STATUS_PERMISSION_DENIED;
    case EAGAIN:
    case EDQUOT:
    case EMFILE:
    case ENOMEM:
    case ENOSPC: return STATUS_RESOURCE_EXHAUSTED;
    case EINVAL:
    case EISDIR: return STATUS_INVALID_ARGUMENT;
    default: return STATUS_UNKNOWN;
  }
}

Status *status_format_errno(const char *format, ...) {
  int error = errno;
  char buffer[128];
  va_list arguments;
  va_start(arguments, format);
  Status *status =
      create(code_for_errno(error), strerror_r(error, buffer, sizeof buffer), format, arguments);
  va_end(arguments);
  return status;
}

Status *status_retain(Status *status) {
  if (status && status != &out_of_memory) atomic_fetch_add(&status->references, 1);
  return status;
}

void status_free(Status *status) {
  if (!status || status == &out_of_memory) return;
  if (atomic_fetch_sub(&status->references, 1) == 1) free(status);
}

StatusCode status_code(const Status *status) {
  return status ? status->code : STATUS_OK;
}

const char *status_message(const Status *status) {
  return status ? status->message : "";
}

const char *status_code_name(StatusCode code) {
  static const char *const names[] = {
      [STATUS_OK] = "OK",
      [STATUS_CANCELLED] = "CANCELLED",
      [STATUS_UNKNOWN] = "UNKNOWN",
      [STATUS_INVALID_ARGUMENT] = "INVALID_ARGUMENT",
      [STATUS_DEADLINE_EXCEEDED] = "DEADLINE_EXCEEDED",
      [STATUS_NOT_FOUND] = "NOT_FOUND",
      [STATUS_ALREADY_EXISTS] = "ALREADY_EXISTS",
      [STATUS_PERMISSION_DENIED] = "PERMISSION_DENIED",
      [STATUS_RESOURCE_EXHAUSTED] = "RESOURCE_EXHAUSTED",
      [STATUS_FAILED_PRECONDITION] = "FAILED_PRECONDITION",
      [STATUS_ABORTED] = "ABORTED",
      [STATUS_OUT_OF_RANGE] = "OUT_OF_RANGE",
      [STATUS_UNIMPLEMENTED] = "UNIMPLEMENTED",
      [STATUS_INTERNAL] = "INTERNAL",
      [STATUS_UNAVAILABLE] = "UNAVAILABLE",
      [STATUS_DATA_LOSS] = "DATA_LOSS",
      [STATUS_UNAUTHENTICATED] = "UNAUTHENTICATED",
  };
  return (unsigned)code < COUNT_OF(names) ? names[code] : names[STATUS_UNKNOWN];
}
