// Staged jobs in the test's folder.
#pragma once

#include "recorder/folder.h"
#include "tests/replay/job/staged.h"
#include "tests/support/traces.h"

// Writes FOLDER/I.trace for each process, and returns what trace_job() makes of the folder.
TracePaths stage(const char *folder, const StagedJob *job);
