// Messages for the user, from code that has no caller to tell.
#pragma once

#include "base/status.h"

// Writes "tpurr: MESSAGE" as one line on stderr. Any thread may call it.
void log_message(const char *format, ...) PRINTF_LIKE(1);

// Logs and frees `status` if it is a failure.
void log_failure(Status *status);
