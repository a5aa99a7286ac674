// tpurr manual: the man page, written from the table of verbs.
#include <stdio.h>

#include "cli/verb.h"

static const Definition exit_statuses[] = {
    {"0", "All is well."},
    {"1", "A finding: a regression, a wrong result or damage."},
    {"2", "Bad usage or input."},
    {"3", "Inconclusive."},
    {0},
};

static const Definition variables[] = {
    {"TPURR_PAYLOADS, TPURR_MAX_SIZE, ...",
     "Defaults for the options of record from --payloads to --slow-margin, each named after its "
     "option."},
    {"TPURR_TIMEOUT", "The default for --timeout."},
    {"TPURR_ON, TPURR_TRACE",
     "The back end and the trace, for a program that loads libtpurr.so as its PJRT plugin by "
     "itself."},
    {"TPURR_ISA", "Caps the simulator's instruction set: baseline, avx2 or avx512."},
    {"NO_COLOR", "Turns off colour in reports."},
    {"TMPDIR", "Where temporary files go, such as the traces of bench."},
    {0},
};

// Keeps roff from taking any of `text` for a request, an escape or a hyphen.
static void print_roff(const char *text) {
  fputs("\\&", stdout);
  for (; *text; text++) {
    if (*text == '-' || *text == '\\' || *text == '`') putchar('\\');
    putchar(*text == '\\' ? 'e' : *text);
  }
}

static void print_line(const char *before, const char *text, const char *after) {
  fputs(before, stdout);
  print_roff(text);
  puts(after);
}

static void print_definitions(const Definition *definition) {
  for (; definition->term; definition++) {
    print_line(".TP\n\\fB", definition->term, "\\fR");
    print_line("", definition->meaning, "");
  }
}

static void print_option(UNUSED void *context, const struct poptOption *option) {
  fputs(".TP\n\\fB", stdout);
  if (option->shortName) printf("\\-%c, ", option->shortName);
  fputs("\\-\\-", stdout);
  print_roff(option->longName);
  print_line("\\fR \\fI", option->argDescrip ? option->argDescrip : "", "\\fR");
  print_line("", option->descrip, ".");
}

static void print_verb(const Verb *verb) {
  printf(".SS tpurr %s [OPTION...] ", verb->name);
  print_line("", verb->operands, "");
  print_line("", verb->summary, ". For example:");
  print_line(".IP\n\\fB", verb->example, "\\fR");
  verb_each_option(verb, print_option, NULL);
}

static int run(UNUSED const char *const *operands) {
  puts(".TH TPURR 1 \"\" \"tpurr " TPURR_VERSION "\"\n.ad l\n.nh");
  puts(".SH NAME\ntpurr \\- " TPURR_SUMMARY);
  puts(".SH SYNOPSIS\n\\fBtpurr\\fR \\fIVERB\\fR [\\fIOPTION\\fR...]");
  puts(".SH VERBS");
  for (const Verb *const *verb = verbs; *verb; verb++) {
    print_verb(*verb);
  }
  puts(".SH BACK ENDS\nA URI names one. Its options follow a ?, joined by &.");
  print_definitions(back_ends);
  puts(".SH ENVIRONMENT");
  print_definitions(variables);
  puts(".SH EXIT STATUS\n\\fBrun\\fR and \\fBrecord\\fR return their command's. For the others:");
  print_definitions(exit_statuses);
  return EXIT_WELL;
}

const Verb manual_verb = {
    .name = "manual",
    .summary = "Prints the man page",
    .example = "tpurr manual | man -l -",
    .operands = "",
    .options = (const struct poptOption[]){POPT_TABLEEND},
    .run = run,
};
