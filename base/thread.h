// Background threads that are safe to run inside someone else's process.
#pragma once

#include <pthread.h>

#include "base/status.h"

// Starts a joinable thread that takes no asynchronous signal. `name` has at most 15 characters.
MUST_USE Status *thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                              void *argument);
