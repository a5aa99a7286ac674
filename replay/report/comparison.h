// The reports of a comparison, by time or by cost. docs/reference/comparing.md describes them.
#pragma once

#include <jansson.h>

#include "replay/report/document.h"
#include "replay/verdicts.h"

typedef enum ReportFormat {
  REPORT_TERMINAL,
  REPORT_COLOUR_TERMINAL,
  REPORT_MARKDOWN,
  REPORT_PAGE,
} ReportFormat;

// The caller checks the stream.
MUST_USE Status *comparison_write(const Verdicts *comparison, ReportFormat format, FILE *stream);

// NULL without memory.
json_t *comparison_json(const Verdicts *comparison);
