// Builds documents.
#include "replay/report/document.h"

Section *document_add_section(Document *document, const char *title, const Heading *headings) {
  Section *section = ARENA_NEW(document->arena, Section);
  *section = (Section){title, headings};
  ARENA_APPEND(document->arena, document->sections, document->section_count, section);
  return section;
}

SectionRow *document_add_row(Document *document, Section *section, const char *const *cells) {
  size_t width = section_width(section);
  SectionRow row = {ARENA_ARRAY(document->arena, const char *, width)};
  for (size_t i = 0; i < width; i++) {
    row.cells[i] = arena_printf(document->arena, "%s", cells[i]);
  }
  ARENA_APPEND(document->arena, section->rows, section->row_count, row);
  return &section->rows[section->row_count - 1];
}

size_t section_width(const Section *section) {
  size_t width = 0;
  while (section->headings[width].title) {
    width++;
  }
  return width;
}

bool section_has_titles(const Section *section) {
  for (const Heading *heading = section->headings; heading->title; heading++) {
    if (*heading->title) return true;
  }
  return false;
}

size_t section_note_cell(const Section *section) {
  size_t at = 0;
  while (section->headings[at].style != CELL_CODE && section->headings[at + 1].title) {
    at++;
  }
  return at;
}
