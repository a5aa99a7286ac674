// What the verbs that read traces share: going through a folder, progress, and safe output.
#pragma once

#include <jansson.h>

#include "cli/verb.h"
#include "recorder/folder.h"
#include "recorder/reader.h"

// Opens a trace whose passes show progress, labelled with `path`, if stderr is a terminal.
MUST_USE Status *open_with_progress(const char *path, Trace **trace);

// Removes the progress line. Call it before printing.
void clear_progress(void);

typedef Status *TraceVisit(void *context, const char *path, Trace *trace);

// Opens and visits each trace in turn, until one fails. Errors name the file.
MUST_USE Status *visit_traces(TracePaths traces, TraceVisit *visit, void *context);

// Prints and frees `status`. A damaged trace is a finding, and any other failure is bad input.
ExitStatus exit_for_trace(Status *status);

// A JSON string of any bytes. Where they are not UTF-8, those beyond ASCII become '?'.
json_t *json_text(const char *text);

// Prints and frees `value`.
void print_json(json_t *value);

// Prints text from a trace, with control characters as '?' so that it cannot drive the terminal.
void print_text(const char *text);

enum { QUANTITY_TEXT_SIZE = 32 };

// "1.25 ms" and "3.5 MiB". The text lives to the end of the enclosing block.
#define DURATION_TEXT(nanoseconds) format_duration(nanoseconds, (char[QUANTITY_TEXT_SIZE]){0})
#define SIZE_TEXT(bytes) format_size(bytes, (char[QUANTITY_TEXT_SIZE]){0})
const char *format_duration(double nanoseconds, char text[QUANTITY_TEXT_SIZE]);
const char *format_size(double bytes, char text[QUANTITY_TEXT_SIZE]);
