// A temporary folder, and child processes that work in it. Neither outlasts the workspace.
//
// While one is open, the signals that would end the process are held back, so that it can clean up.
// For a process with one thread.
#pragma once

#include <limits.h>
#include <signal.h>
#include <stdint.h>

#include "base/status.h"

// The fields but `folder` are private.
typedef struct Workspace {
  char folder[PATH_MAX];
  sigset_t held;
  sigset_t original_mask;
} Workspace;

MUST_USE Status *workspace_open(Workspace *workspace);

// Runs a program with no input, and keeps its output from the user unless it fails. `words` ends
// with NULL. Fails with STATUS_DEADLINE_EXCEEDED once clock_now() reaches `deadline`, and with
// STATUS_CANCELLED on a held signal. However it ends, so does all that the program started.
MUST_USE Status *workspace_run(Workspace *workspace, const char *const *words, int64_t deadline);

// Removes a file or a whole folder, if it exists.
void remove_tree(const char *path);

// Removes the folder. A signal that was held then takes its course.
void workspace_close(Workspace *workspace);

// TMPDIR if it is an absolute path, or else the system's default.
const char *temporary_folder(void);
