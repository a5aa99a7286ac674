// Writes a document as aligned text. The verdict comes last, where a log's reader looks.
#include <assert.h>

#include "replay/report/document.h"
#include "replay/report/text.h"

enum {
  MAX_COLUMNS = 12,
  WIDEST_COLUMN = 44,  // A longer cell pushes its own row along, and no other.
};

static const char *const colours[TONE_COUNT] = {
    [TONE_BAD] = "\033[1;31m", [TONE_UNSURE] = "\033[33m", [TONE_GOOD] = "\033[32m"};

typedef struct Terminal {
  FILE *stream;
  bool in_colour;
  bool has_text;
} Terminal;

static void write_toned(const Terminal *terminal, const char *text, Tone tone) {
  const char *colour = terminal->in_colour ? colours[tone] : NULL;
  if (colour) fputs(colour, terminal->stream);
  text_write_plain(terminal->stream, text);
  if (colour) fputs("\033[m", terminal->stream);
}

static void start_paragraph(Terminal *terminal) {
  if (terminal->has_text) fputc('\n', terminal->stream);
  terminal->has_text = true;
}

static void write_row(const Terminal *terminal, const Section *section, const size_t *widths,
                      const SectionRow *row) {
  size_t spaces = 0;  // Owed before the next text, so that no line ends in them.
  for (size_t i = 0; section->headings[i].title; i++) {
    CellStyle style = section->headings[i].style;
    size_t length = text_length(row->cells[i]);
    size_t padding = length < widths[i] ? widths[i] - length : 0;
    spaces += 2 + (style == CELL_NUMBER ? padding : 0);
    if (length) {
      fprintf(terminal->stream, "%*s", (int)spaces, "");
      write_toned(terminal, row->cells[i], style == CELL_VERDICT ? row->tone : TONE_NEUTRAL);
      spaces = 0;
    }
    spaces += style == CELL_NUMBER ? 0 : padding;
  }
  if (row->note) {
    fputs("\n    ", terminal->stream);
    text_write_plain(terminal->stream, row->note);
  }
  fputc('\n', terminal->stream);
}

static void write_section(Terminal *terminal, const Section *section) {
  const char *titles[MAX_COLUMNS] = {0};
  size_t widths[MAX_COLUMNS] = {0};
  assert(section_width(section) <= MAX_COLUMNS);
  for (size_t i = 0; section->headings[i].title; i++) {
    titles[i] = section->headings[i].title;
    widths[i] = text_length(titles[i]);
    for (size_t row = 0; row < section->row_count; row++) {
      size_t length = text_length(section->rows[row].cells[i]);
      if (length > widths[i] && length <= WIDEST_COLUMN) widths[i] = length;
    }
  }
  start_paragraph(terminal);
  text_write_plain(terminal->stream, section->title);
  fputc('\n', terminal->stream);
  if (section_has_titles(section)) write_row(terminal, section, widths, &(SectionRow){titles});
  for (size_t i = 0; i < section->row_count; i++) {
    write_row(terminal, section, widths, &section->rows[i]);
  }
  if (section->left_out) {
    fprintf(terminal->stream, "  and %zu more, which --json lists\n", section->left_out);
  }
}

static void write_labelled(const Terminal *terminal, const char *label, Tone tone,
                           const char *text) {
  write_toned(terminal, label, tone);
  fputs(": ", terminal->stream);
  text_write_plain(terminal->stream, text);
  fputc('\n', terminal->stream);
}

void document_write_terminal(const Document *document, FILE *stream, bool in_colour) {
  Terminal terminal = {stream, in_colour};
  for (size_t i = 0; i < document->section_count; i++) {
    if (document->sections[i]->row_count) write_section(&terminal, document->sections[i]);
  }
  if (document->footnote || document->warning_count || document->verdict) {
    start_paragraph(&terminal);
  }
  if (document->footnote) write_labelled(&terminal, "note", TONE_NEUTRAL, document->footnote);
  for (size_t i = 0; i < document->warning_count; i++) {
    write_labelled(&terminal, "warning", TONE_UNSURE, document->warnings[i]);
  }
  if (document->verdict) {
    write_labelled(&terminal, document->verdict, document->tone, document->reason);
  }
}
