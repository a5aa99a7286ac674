// Sends a comparison to stdout and to its page.
#include "cli/report_flags.h"

#include <stdlib.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/report.h"
#include "replay/report/comparison.h"

static int as_json;
static int as_markdown;
static char *page_path;

const struct poptOption report_flag_table[] = {
    {"json", 0, POPT_ARG_NONE, &as_json, 0, "Print JSON", NULL},
    {"markdown", 0, POPT_ARG_NONE, &as_markdown, 0, "Print Markdown, for a pull request", NULL},
    {"html", 0, POPT_ARG_STRING, &page_path, 0, "Also write a page with charts", "FILE"},
    POPT_TABLEEND,
};

Status *report_flags_check(void) {
  if (as_json && as_markdown) {
    return status_new(STATUS_INVALID_ARGUMENT, "--json and --markdown both print; choose one");
  }
  return page_path ? output_check(page_path, true) : NULL;
}

static Status *write_page(void *comparison, FILE *stream) {
  return comparison_write(comparison, REPORT_PAGE, stream);
}

static Status *print(const Verdicts *comparison) {
  if (as_json) {
    json_t *value = comparison_json(comparison);
    if (!value) return status_out_of_memory();
    print_json(value);
    return NULL;
  }
  const char *no_colour = getenv("NO_COLOR");
  bool in_colour = isatty(STDOUT_FILENO) && !(no_colour && *no_colour);
  ReportFormat for_terminal = in_colour ? REPORT_COLOUR_TERMINAL : REPORT_TERMINAL;
  return comparison_write(comparison, as_markdown ? REPORT_MARKDOWN : for_terminal, stdout);
}

ExitStatus report_flags_deliver(const Verdicts *comparison) {
  clear_progress();
  Status *status = print(comparison);
  status = status_first(status, output_flush(stdout));
  if (page_path) {
    status = status_first(status, output_write(page_path, true, write_page, (void *)comparison));
  }
  if (status) return exit_for(status);
  if (comparison->verdict == VERDICT_INCONCLUSIVE) return EXIT_INCONCLUSIVE;
  return comparison->verdict == VERDICT_REGRESSED ? EXIT_FINDING : EXIT_WELL;
}
