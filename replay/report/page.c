// Writes a document that has a verdict as one HTML page, by filling in the slots of page.html.
#include <math.h>
#include <string.h>

#include "replay/report/chart.h"
#include "replay/report/page_template.h"
#include "replay/report/text.h"

static const char *const tone_classes[TONE_COUNT] = {
    [TONE_NEUTRAL] = "neutral", [TONE_BAD] = "bad", [TONE_UNSURE] = "unsure", [TONE_GOOD] = "good"};

static const char *const cell_classes[] = {
    [CELL_NUMBER] = "number",
    [CELL_WORDS] = "words",
    [CELL_CODE] = "code",
    [CELL_VERDICT] = "verdict",
};

static void write_element(FILE *stream, const char *tag, const char *text) {
  fprintf(stream, "<%s>", tag);
  text_write_html(stream, text);
  fprintf(stream, "</%s>", tag);
}

// The change at the ends of a section's bars, or 0 if it has none. Only a change that is certain
// stretches the scale, so that the noise of trifles does not flatten what matters.
static double bar_limit(const Section *section, double threshold) {
  double limit = 0;
  for (const SectionRow *row = section->rows; row < section->rows + section->row_count; row++) {
    if (!row->bar) continue;
    bool is_certain = row->tone == TONE_BAD || row->tone == TONE_GOOD;
    double reach = is_certain ? fmin(2 * fabs(row->bar->change), 1) : 0;
    limit = fmax(fmax(limit, reach), fmax(5 * threshold, 0.01));
  }
  return limit;
}

static void write_row(FILE *stream, const Section *section, const SectionRow *row, double limit,
                      double threshold) {
  fprintf(stream, "<tr class=\"%s\">", tone_classes[row->tone]);
  for (size_t i = 0; section->headings[i].title; i++) {
    CellStyle style = section->headings[i].style;
    fprintf(stream, "<td class=\"%s\">", cell_classes[style]);
    write_element(stream, style == CELL_CODE ? "code" : "span", row->cells[i]);
    if (row->note && i == section_note_cell(section)) write_element(stream, "small", row->note);
    fputs("</td>", stream);
  }
  if (limit > 0) fputs("<td>", stream);
  if (row->bar) chart_write_bar(stream, *row->bar, limit, threshold);
  fputs(limit > 0 ? "</td></tr>\n" : "</tr>\n", stream);
}

static void write_section(FILE *stream, const Section *section, double threshold) {
  double limit = bar_limit(section, threshold);
  fputs("<section>", stream);
  write_element(stream, "h2", section->title);
  fputs("<div class=\"table\"><table><thead><tr>", stream);
  for (const Heading *heading = section->headings; heading->title; heading++) {
    fprintf(stream, "<th class=\"%s\">%s</th>", cell_classes[heading->style], heading->title);
  }
  if (limit > 0) fprintf(stream, "<th class=\"scale\">&plusmn;%.0f%%</th>", 100 * limit);
  fputs("</tr></thead><tbody>\n", stream);
  for (size_t i = 0; i < section->row_count; i++) {
    write_row(stream, section, &section->rows[i], limit, threshold);
  }
  fputs("</tbody></table></div>", stream);
  if (section->left_out) {
    fprintf(stream, "<p class=\"aside\">And %zu more, which --json lists.</p>", section->left_out);
  }
  fputs("</section>\n", stream);
}

static void write_sections(const Document *document, FILE *stream) {
  for (size_t i = 0; i < document->section_count; i++) {
    const Section *section = document->sections[i];
    if (section->row_count) write_section(stream, section, document->threshold);
  }
}

static void write_warnings(const Document *document, FILE *stream) {
  for (size_t i = 0; i < document->warning_count; i++) {
    write_element(stream, "li", document->warnings[i]);
  }
}

static void write_figures(const Document *document, FILE *stream) {
  for (size_t i = 0; i < document->figure_count; i++) {
    const Figure *figure = &document->figures[i];
    fprintf(stream, "<figure class=\"%s\"><figcaption>", tone_classes[figure->tone]);
    write_element(stream, "code", figure->title);
    fputc(' ', stream);
    write_element(stream, "b", figure->caption);
    fputs("</figcaption>\n", stream);
    chart_write_figure(stream, figure);
    fputs("</figure>\n", stream);
  }
}

// Writes the slot that `template` starts with, and returns what follows it.
static const char *fill_slot(const Document *document, const char *template, FILE *stream) {
  const struct {
    const char *name;
    const char *text;
    void (*write)(const Document *document, FILE *stream);
    const char *skips_to;
  } slots[] = {
      {"{{title}}", document->title},
      {"{{verdict}}", document->verdict},
      {"{{tone}}", tone_classes[document->tone]},
      {"{{reason}}", document->reason},
      {"{{footnote}}", document->footnote},
      {"{{warnings}}", .write = write_warnings},
      {"{{sections}}", .write = write_sections},
      {"{{figures}}", .write = write_figures},
      {"{{if figures}}", .skips_to = document->figure_count ? NULL : "{{end}}"},
  };
  for (size_t i = 0; i < COUNT_OF(slots); i++) {
    if (strncmp(template, slots[i].name, strlen(slots[i].name)) != 0) continue;
    if (slots[i].text) text_write_html(stream, slots[i].text);
    if (slots[i].write) slots[i].write(document, stream);
    if (slots[i].skips_to) return strstr(template, slots[i].skips_to);
  }
  return strstr(template, "}}") + 2;
}

void document_write_page(const Document *document, FILE *stream) {
  const char *rest = PAGE_TEMPLATE;
  for (const char *slot; (slot = strstr(rest, "{{")); rest = fill_slot(document, slot, stream)) {
    fwrite(rest, 1, slot - rest, stream);
  }
  fputs(rest, stream);
}
