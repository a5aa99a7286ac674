// Escapes and units.
#include "replay/report/text.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { NOT_UTF8 = -1 };

// Decodes the character at `*cursor` and steps over it, or over one byte if it is NOT_UTF8.
static int32_t next_character(const char **cursor) {
  static const int32_t smallest[] = {0, 0x80, 0x800, 0x10000};
  const uint8_t *bytes = (const uint8_t *)(*cursor)++;
  if (bytes[0] < 0x80) return bytes[0];
  if (bytes[0] < 0xc0 || bytes[0] >= 0xf8) return NOT_UTF8;
  int more = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
  int32_t character = bytes[0] & (0x3f >> more);
  for (int i = 1; i <= more; i++) {
    if ((bytes[i] & 0xc0) != 0x80) return NOT_UTF8;
    character = character << 6 | (bytes[i] & 0x3f);
  }
  bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
  if (character < smallest[more] || character > 0x10ffff || is_surrogate) return NOT_UTF8;
  *cursor += more;
  return character;
}

static bool is_printable(int32_t character) {
  bool controls = character < 0x20 || (character >= 0x7f && character <= 0x9f);
  bool breaks_or_reorders =
      (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
  return !controls && !breaks_or_reorders;
}

// The characters in `special` become numeric references, which HTML and Markdown both read.
static void write_escaped(FILE *stream, const char *text, const char *special) {
  for (const char *start = text, *next = text; *text; text = next) {
    // Within a word, an underscore means nothing to Markdown.
    bool joins =
        *text == '_' && text > start && isalnum((uint8_t)text[-1]) && isalnum((uint8_t)text[1]);
    if (!is_printable(next_character(&next))) {
      fputc('?', stream);
    } else if (!joins && strchr(special, *text)) {
      fprintf(stream, "&#%d;", *text);
    } else {
      fwrite(text, 1, next - text, stream);
    }
  }
}

void text_write_plain(FILE *stream, const char *text) {
  write_escaped(stream, text, "");
}

size_t text_length(const char *text) {
  size_t length = 0;
  for (; *text; length++) {
    next_character(&text);
  }
  return length;
}

void text_write_html(FILE *stream, const char *text) {
  write_escaped(stream, text, "&<>\"'");
}

void text_write_markdown(FILE *stream, const char *text) {
  write_escaped(stream, text, "&<>[]\\`*_~|$#@");
}

void text_write_markdown_code(FILE *stream, const char *text) {
  // No escape works between backticks, and Markdown's dialects disagree about a pipe there.
  bool is_simple = *text && !strpbrk(text, "`|\\<");
  fputs(is_simple ? "`" : "<code>", stream);
  (is_simple ? text_write_plain : text_write_markdown)(stream, text);
  fputs(is_simple ? "`" : "</code>", stream);
}

json_t *json_text(const char *text) {
  if (!text) return json_null();
  char *copy = strdup(text);
  if (!copy) return NULL;
  for (const char *next = text; *next;) {
    size_t at = next - text;
    if (next_character(&next) == NOT_UTF8) copy[at] = '?';
  }
  json_t *value = json_string(copy);
  free(copy);
  return value;
}

// `units` ends with NULL, and each is `step` times the one before.
static const char *format_quantity(double value, double step, const char *const *units,
                                   char *text) {
  const char *const *unit = units;
  for (; fabs(value) >= step - 0.5 && unit[1]; unit++) {
    value /= step;
  }
  int decimals = unit == units || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
  snprintf(text, QUANTITY_TEXT_SIZE, "%.*f%s", decimals, value, *unit);
  return text;
}

const char *format_duration(double nanoseconds, char text[QUANTITY_TEXT_SIZE]) {
  static const char *const units[] = {" ns", " us", " ms", " s", NULL};
  return format_quantity(nanoseconds, 1000, units, text);
}

const char *format_size(double bytes, char text[QUANTITY_TEXT_SIZE]) {
  static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", NULL};
  return format_quantity(bytes, 1024, units, text);
}

const char *format_count(double count, char text[QUANTITY_TEXT_SIZE]) {
  static const char *const units[] = {"", " k", " M", " G", " T", " P", " E", NULL};
  if (fabs(count) >= 1e6) return format_quantity(count, 1000, units, text);
  snprintf(text, QUANTITY_TEXT_SIZE, "%g", count);
  return text;
}
