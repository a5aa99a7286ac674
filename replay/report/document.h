// A report with its wording done and its layout open, which each format then writes in its way.
//
// All text is raw: it may be any bytes, and the formats escape it. Everything lives in the
// document's arena, and the functions that add to it run below that arena's guard.
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "replay/verdicts.h"

typedef enum Tone { TONE_NEUTRAL, TONE_BAD, TONE_UNSURE, TONE_GOOD, TONE_COUNT } Tone;

typedef enum CellStyle {
  CELL_NUMBER,
  CELL_WORDS,
  CELL_CODE,     // A name, a shape or a flag.
  CELL_VERDICT,  // Shown in the row's tone.
} CellStyle;

typedef struct Heading {
  const char *title;
  CellStyle style;
} Heading;

typedef struct SectionRow {
  const char **cells;  // One for each heading.
  const char *note;    // Goes with the first CELL_CODE. May be NULL.
  Tone tone;
  const Estimate *bar;  // A change for the page to draw. May be NULL.
} SectionRow;

// A table. One without rows is not written.
typedef struct Section {
  const char *title;
  const Heading *headings;  // Ends with a NULL title. If all are empty, none is written.
  SectionRow *rows;
  size_t row_count;
  size_t left_out;  // Rows that only the JSON has.
} Section;

// The base's and the new side's times of one thing. Neither is empty.
typedef struct Figure {
  const char *title;
  const char *caption;
  Tone tone;
  Times sides[2];
} Figure;

typedef struct Document {
  Arena *arena;
  const char *title;
  const char *verdict;  // A word, or NULL if the document judges nothing.
  const char *reason;   // A sentence that follows it.
  Tone tone;
  double threshold;  // The change that counts, for the bars.
  const char **warnings;
  size_t warning_count;
  Section **sections;
  size_t section_count;
  Figure *figures;  // Only the page has them.
  size_t figure_count;
  const char *footnote;  // May be NULL.
} Document;

// Borrows `title` and `headings`.
Section *document_add_section(Document *document, const char *title, const Heading *headings);

// Copies the cells, and returns a row that stays valid until the section's next.
#define ADD_ROW(document, section, ...) \
  document_add_row(document, section, (const char *const[]){__VA_ARGS__})
SectionRow *document_add_row(Document *document, Section *section, const char *const *cells);

size_t section_width(const Section *section);
bool section_has_titles(const Section *section);

// The index of the cell that a row's note goes with.
size_t section_note_cell(const Section *section);

// Each is in the file of its format. None needs a guard, and the caller checks the stream.
void document_write_terminal(const Document *document, FILE *stream, bool in_colour);
void document_write_markdown(const Document *document, FILE *stream);
void document_write_page(const Document *document, FILE *stream);
