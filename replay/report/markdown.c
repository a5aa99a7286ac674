// Writes a document that has a verdict in GitHub's Markdown, for a comment on a pull request.
#include "replay/report/document.h"
#include "replay/report/text.h"

static void write_cell(FILE *stream, const char *text, CellStyle style, Tone tone) {
  if (!*text) return;
  const char *emphasis = style == CELL_VERDICT && tone == TONE_BAD ? "**" : "";
  fputs(emphasis, stream);
  (style == CELL_CODE ? text_write_markdown_code : text_write_markdown)(stream, text);
  fputs(emphasis, stream);
}

static void write_row(FILE *stream, const Section *section, const SectionRow *row) {
  for (size_t i = 0; section->headings[i].title; i++) {
    fputs("| ", stream);
    write_cell(stream, row->cells[i], section->headings[i].style, row->tone);
    if (row->note && i == section_note_cell(section)) {
      fputs("<br>", stream);
      text_write_markdown(stream, row->note);
    }
    fputc(' ', stream);
  }
  fputs("|\n", stream);
}

static void write_section(FILE *stream, const Section *section) {
  fputs("\n#### ", stream);
  text_write_markdown(stream, section->title);
  fputs("\n\n", stream);
  for (const Heading *heading = section->headings; heading->title; heading++) {
    fprintf(stream, "| %s ", heading->title);
  }
  fputs("|\n", stream);
  for (const Heading *heading = section->headings; heading->title; heading++) {
    fputs(heading->style == CELL_NUMBER ? "|--:" : "|:--", stream);
  }
  fputs("|\n", stream);
  for (size_t i = 0; i < section->row_count; i++) {
    write_row(stream, section, &section->rows[i]);
  }
  if (section->left_out) {
    fprintf(stream, "\nAnd %zu more, which `--json` lists.\n", section->left_out);
  }
}

// No line starts with `text`, so it cannot start a list or a block of code.
static void write_labelled(FILE *stream, const char *label, const char *text) {
  fputs(label, stream);
  text_write_markdown(stream, text);
  fputc('\n', stream);
}

void document_write_markdown(const Document *document, FILE *stream) {
  fprintf(stream, "### %s: %s\n", document->title, document->verdict);
  write_labelled(stream, "\n**Why:** ", document->reason);
  for (size_t i = 0; i < document->warning_count; i++) {
    write_labelled(stream, "\n> **Warning:** ", document->warnings[i]);
  }
  for (size_t i = 0; i < document->section_count; i++) {
    if (document->sections[i]->row_count) write_section(stream, document->sections[i]);
  }
  if (document->footnote) write_labelled(stream, "\n**Note:** ", document->footnote);
}
