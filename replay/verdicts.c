// The words for a comparison's findings.
#include "replay/verdicts.h"

const char *const verdict_names[VERDICT_COUNT] = {
    [VERDICT_REGRESSED] = "regressed",
    [VERDICT_INCONCLUSIVE] = "inconclusive",
    [VERDICT_IMPROVED] = "improved",
    [VERDICT_UNCHANGED] = "unchanged",
    [VERDICT_NEGLIGIBLE] = "negligible",
    [VERDICT_TOO_FEW_SAMPLES] = "too few samples",
    [VERDICT_NEW] = "new",
    [VERDICT_MISSING] = "missing",
};

const char *const subject_names[SUBJECT_COUNT] = {
    [SUBJECT_PROGRAM] = "program", [SUBJECT_TRANSFER] = "transfer", [SUBJECT_COMPILES] = "compiles",
    [SUBJECT_STEP] = "step",       [SUBJECT_RUN] = "run",
};

const char *const program_change_names[PROGRAM_CHANGE_COUNT] = {
    [PROGRAM_RECOMPILED] = "recompiled",
    [PROGRAM_NEW] = "new",
    [PROGRAM_MISSING] = "missing",
};
