// Runs a user's command with tpurr's PJRT plugin in the place of a TPU.
#pragma once

#include "base/status.h"

// Fails unless `uri` names a back end that answers.
MUST_USE Status *command_check_uri(const char *uri);

// `command` ends with NULL. `trace` is an absolute path, or NULL to record nothing. Returns the
// command's exit status as a shell reports it, or EXIT_BAD_INPUT if it could not be set up.
int command_run(const char *const *command, const char *uri, const char *trace);
