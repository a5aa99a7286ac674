// The tpurr command: finds the verb, parses its arguments and runs it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/path.h"
#include "base/spelling.h"
#include "cli/output.h"
#include "cli/verb.h"

// What poptGetNextOpt() returns for the options that every verb has.
enum { ASKS_FOR_HELP = 1, ASKS_FOR_USAGE, OPTIONS_END = -1 };

static const struct poptOption help_options[] = {
    {"help", 'h', POPT_ARG_NONE, NULL, ASKS_FOR_HELP, "Show this help", NULL},
    {NULL, '?', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, ASKS_FOR_HELP, NULL, NULL},
    {"usage", 0, POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, ASKS_FOR_USAGE, NULL, NULL},
    POPT_TABLEEND,
};

static void print_verbs(FILE *stream) {
  fputs("Usage: tpurr VERB [OPTION...]\n" TPURR_SUMMARY ".\n\n", stream);
  for (const Verb *const *verb = verbs; *verb; verb++) {
    fprintf(stream, "  %-12s%s\n", (*verb)->name, (*verb)->summary);
  }
  fputs("\nA back end is what stands behind the TPU. --on and the like take its URI:\n", stream);
  for (const Definition *back_end = back_ends; back_end->term; back_end++) {
    fprintf(stream, "  %-24s%s\n", back_end->term, back_end->meaning);
  }
  fputs("\n`tpurr VERB --help` gives a verb's options and an example.\n", stream);
}

static void consider_option(void *guess, const struct poptOption *option) {
  guess_consider(guess, option->longName);
}

enum { OPTION_NAME_SIZE = 64 };

// The option of the verb that a word such as --name=value is nearest to. It borrows `name`.
static Guess guess_option(const Verb *verb, const char *typed, char name[OPTION_NAME_SIZE]) {
  const char *start = typed + strspn(typed, "-");
  snprintf(name, OPTION_NAME_SIZE, "%.*s", (int)strcspn(start, "="), start);
  Guess guess = {name};
  verb_each_option(verb, consider_option, &guess);
  guess_consider(&guess, "help");
  return guess;
}

// `typed` is one of `words`. Of a bad number, popt blames the last word alone, which may lack the
// option's name.
static Status *refuse_option(const Verb *verb, const char **words, const char *typed, int error) {
  bool is_number = error == POPT_ERROR_BADNUMBER || error == POPT_ERROR_OVERFLOW;
  for (; is_number && strncmp(typed, "--", 2) != 0 && *words; words++) {
    if (words[1] != typed) continue;
    return status_new(STATUS_INVALID_ARGUMENT, "%s %s: %s", *words, typed, poptStrerror(error));
  }
  char name[OPTION_NAME_SIZE];
  Guess guess = error == POPT_ERROR_BADOPT ? guess_option(verb, typed, name) : (Guess){0};
  return status_new(STATUS_INVALID_ARGUMENT, "%s: %s%s", typed, poptStrerror(error),
                    GUESS_TEXT(guess, "--"));
}

static bool is_option(const Verb *verb, const char *word) {
  if (strncmp(word, "--", 2) != 0) return false;
  char name[OPTION_NAME_SIZE];
  Guess guess = guess_option(verb, word, name);
  return !word[2] || (guess.nearest && strcmp(guess.nearest, name) == 0);
}

static bool takes_a_path(const struct poptOption *option) {
  static const char *const paths[] = {"TRACE", "FILE", "FOLDER", "PATH", "PEM"};
  for (size_t i = 0; i < COUNT_OF(paths); i++) {
    if (strcmp(option->argDescrip, paths[i]) == 0) return true;
  }
  return false;
}

// Where a value was forgotten, popt takes the next option for it. And a shell leaves the ~ of
// --output=~/run.trace as it is. A value that was typed is popt's copy, on the heap.
static Status *review_value(const Verb *verb, const struct poptOption *option, char **value) {
  if (is_option(verb, *value)) {
    return status_new(STATUS_INVALID_ARGUMENT, "--%s needs its %s before %s", option->longName,
                      option->argDescrip, *value);
  }
  const char *expanded = path_expand_home(*value, (char[PATH_MAX]){0});
  if (expanded == *value || !takes_a_path(option)) return NULL;
  char *path = strdup(expanded);
  if (!path) return status_out_of_memory();
  free(*value);
  *value = path;
  return NULL;
}

typedef struct Review {
  const Verb *verb;
  Status *status;
} Review;

static void review_option(void *context, const struct poptOption *option) {
  Review *review = context;
  unsigned type = option->argInfo & POPT_ARG_MASK;
  if (type != POPT_ARG_STRING && type != POPT_ARG_ARGV) return;
  char **value = type == POPT_ARG_ARGV ? *(char ***)option->arg : option->arg;
  for (; value && *value && !review->status; value = type == POPT_ARG_ARGV ? value + 1 : NULL) {
    review->status = review_value(review->verb, option, value);
  }
}

static Status *check_operands(const Verb *verb, const char *const *operands) {
  int count = 0;
  while (operands[count]) {
    count++;
  }
  int most = verb->operand_count == AT_MOST_ONE ? 1 : verb->operand_count;
  if (most != TAKES_A_COMMAND && count > most) {
    return status_new(STATUS_INVALID_ARGUMENT, "unexpected argument \"%s\"%s%s", operands[most],
                      most ? "; expected " : "", verb->operands);
  }
  int fewest = verb->operand_count == TAKES_A_COMMAND ? 1 : verb->operand_count;
  return count >= fewest ? NULL
                         : status_new(STATUS_INVALID_ARGUMENT, "expected %s", verb->operands);
}

static Status *check_arguments(const Verb *verb, const char *const *operands) {
  Review review = {verb};
  verb_each_option(verb, review_option, &review);
  TRY(review.status);
  return check_operands(verb, operands);
}

static int parse_and_run(const Verb *verb, const char **words, poptContext context) {
  int result = poptGetNextOpt(context);
  if (result == ASKS_FOR_HELP) {
    poptPrintHelp(context, stdout, 0);
    printf("\nExample:\n  %s\n", verb->example);
    return EXIT_WELL;
  }
  if (result == ASKS_FOR_USAGE) {
    poptPrintUsage(context, stdout, 0);
    return EXIT_WELL;
  }
  const char *const none[] = {NULL};
  const char *const *operands = poptPeekArg(context) ? poptGetArgs(context) : none;
  Status *status = result == OPTIONS_END
                       ? check_arguments(verb, operands)
                       : refuse_option(verb, words, poptBadOption(context, 0), result);
  if (!status) return verb->run(operands);
  log_message("%s: %s; see `tpurr %s --help`", verb->name, status_message(status), verb->name);
  status_free(status);
  return EXIT_BAD_INPUT;
}

static int run(const Verb *verb, int argc, const char **argv) {
  const struct poptOption options[] = {
      {NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)help_options, 0, NULL, NULL},
      {NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)verb->options, 0, NULL, NULL},
      POPT_TABLEEND,
  };
  char program[32];
  char usage[256];
  snprintf(program, sizeof program, "tpurr %s", verb->name);
  snprintf(usage, sizeof usage, "[OPTION...] %s\n%s.\n", verb->operands, verb->summary);
  argv[0] = program;
  unsigned flags = verb->operand_count == TAKES_A_COMMAND ? POPT_CONTEXT_POSIXMEHARDER : 0;
  poptContext context = poptGetContext(NULL, argc, argv, options, flags);
  poptSetOtherOptionHelp(context, usage);
  int exit_status = parse_and_run(verb, argv, context);
  poptFreeContext(context);
  return exit_status;
}

static int dispatch(int argc, const char **argv) {
  const char *word = argc > 1 ? argv[1] : "";
  if (strcmp(word, "--version") == 0) {
    puts("tpurr " TPURR_VERSION);
    return EXIT_WELL;
  }
  bool helps = strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
  if (helps && argc == 2) {
    print_verbs(stdout);
    return EXIT_WELL;
  }
  if (helps) word = argv[2];
  Guess guess = {word};
  for (const Verb *const *verb = verbs; *verb; verb++) {
    guess_consider(&guess, (*verb)->name);
    if (strcmp(word, (*verb)->name) != 0) continue;
    return helps ? run(*verb, 2, (const char *[]){word, "--help", NULL})
                 : run(*verb, argc - 1, argv + 1);
  }
  guess_consider(&guess, "--help");
  guess_consider(&guess, "--version");
  if (*word) log_message("unknown verb \"%s\"%s", word, GUESS_TEXT(guess, ""));
  if (!guess.nearest) print_verbs(stderr);
  return EXIT_BAD_INPUT;
}

// A verdict whose report was lost, as to a full disk, must not pass for one that was delivered.
int main(int argc, const char **argv) {
  int exit_status = dispatch(argc, argv);
  if (exit_status == EXIT_BAD_INPUT) return exit_status;
  Status *lost = output_flush(stdout);
  return lost ? (int)exit_for(lost) : exit_status;
}
