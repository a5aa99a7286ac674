// What a verb of the tpurr command is, and the table of them.
#pragma once

#include <popt.h>
#include <stdbool.h>

#include "base/status.h"

typedef enum ExitStatus {
  EXIT_WELL = 0,
  EXIT_FINDING = 1,  // A regression, a wrong result or damage.
  EXIT_BAD_INPUT = 2,
  EXIT_INCONCLUSIVE = 3,
} ExitStatus;

typedef struct Verb {
  const char *name;
  const char *summary;   // One line for `tpurr --help`.
  const char *example;   // A whole command line, for `tpurr VERB --help`.
  const char *operands;  // For the usage line: "BASE NEW".
  int operand_count;     // Or one of the values below.
  // Ends with POPT_TABLEEND. Options store into the verb's own static variables. A value that is
  // described as TRACE, FILE, FOLDER, PATH or PEM arrives with a leading ~/ expanded.
  const struct poptOption *options;
  // Returns the process's exit status. `operands` ends with NULL. The caller flushes stdout, and
  // reports output that was lost.
  int (*run)(const char *const *operands);
} Verb;

enum {
  // The operands are a command line of at least one word, and options end where it starts.
  TAKES_A_COMMAND = -1,
  AT_MOST_ONE = -2,
};

// Each is defined in the file of its name.
extern const Verb run_verb, record_verb, serve_verb, replay_verb, compare_verb, bench_verb,
    info_verb, check_verb, export_verb, extract_verb, diverge_verb, doctor_verb, manual_verb,
    completion_verb;

// All of them, in the order of `tpurr --help`, and then NULL.
extern const Verb *const verbs[];

typedef struct Definition {
  const char *term;
  const char *meaning;
} Definition;

// The kinds of URI, for the help and the manual. Ends with a row of NULLs.
extern const Definition back_ends[];

// Visits the verb's options, those of included tables too.
void verb_each_option(const Verb *verb, void (*visit)(void *context, const struct poptOption *),
                      void *context);

// Whether a value follows the option.
bool option_takes_value(const struct poptOption *option);

#define TPURR_SUMMARY "Records, simulates and replays TPU programs"

// Prints and frees `status`. Returns EXIT_BAD_INPUT, or EXIT_WELL if it is success.
ExitStatus exit_for(Status *status);
