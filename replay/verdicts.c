// The words for a comparison's findings.
#include "replay/verdicts.h"

const char *const subject_names[SUBJECT_COUNT] = {
    [SUBJECT_PROGRAM] = "program",   [SUBJECT_TRANSFER] = "transfer",
    [SUBJECT_COMPILES] = "compiles", [SUBJECT_STEP] = "step",
    [SUBJECT_RUN] = "run",
};

const char *const program_change_names[PROGRAM_CHANGE_COUNT] = {
    [PROGRAM_RECOMPILED] = "recompiled",
    [PROGRAM_NEW] = "new",
    [PROGRAM_MISSING] = "missing",
};
