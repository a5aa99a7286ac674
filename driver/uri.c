// Parses URIs and their options.
#include "driver/uri.h"

#include <ctype.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/spelling.h"

static char *unescape(char *text) {
  char *to = text;
  for (const char *from = text; *from; from++) {
    if (from[0] == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
      *to++ = (char)strtol((char[]){from[1], from[2], 0}, NULL, 16);
      from += 2;
    } else {
      *to++ = *from;
    }
  }
  *to = 0;
  return text;
}

const char *uri_escape(Arena *arena, const char *text) {
  static const char digits[] = "0123456789ABCDEF";
  char *escaped = ARENA_ARRAY(arena, char, 3 * strlen(text) + 1);
  for (char *to = escaped; *text; text++) {
    unsigned char letter = *text;
    if (letter > ' ' && !strchr("%?&=", letter)) {
      *to++ = *text;
    } else {
      *to++ = '%';
      *to++ = digits[letter >> 4];
      *to++ = digits[letter & 15];
    }
  }
  return escaped;
}

static Status *parse_options(Arena *arena, char *query, Uri *uri) {
  uri->options = arena_try_alloc(arena, strlen(query) / 2 + 1, sizeof *uri->options);
  if (!uri->options) return status_out_of_memory();
  while (query) {
    char *value = strsep(&query, "&");
    if (!*value) continue;
    char *name = strsep(&value, "=");
    if (!value || !*name) {
      return status_new(STATUS_INVALID_ARGUMENT, "option \"%s\" is not NAME=VALUE", name);
    }
    uri->options[uri->option_count++] = (UriOption){unescape(name), unescape(value)};
  }
  return NULL;
}

Status *uri_parse(Arena *arena, const char *text, Uri *uri) {
  static const char spaces[] = " \t\r\n";
  text += strspn(text, spaces);
  size_t length = strlen(text);
  while (length > 0 && strchr(spaces, text[length - 1])) {
    length--;
  }
  char *scheme = arena_try_alloc(arena, length + 1, 1);
  if (!scheme) return status_out_of_memory();
  snprintf(scheme, length + 1, "%s", text);
  char *separator = strstr(scheme, "://");
  if (!separator || separator == scheme) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "\"%s\" is not a URI such as sim://v5e-8, pjrt:///path/plugin.so, "
                      "grpc://HOST:PORT or trace://FILE",
                      scheme);
  }
  if (strstr(scheme, "%00")) {
    return status_new(STATUS_INVALID_ARGUMENT, "\"%s\" holds %%00; write a %% as %%25", scheme);
  }
  *separator = 0;
  for (char *letter = scheme; *letter; letter++) {
    *letter = (char)tolower((unsigned char)*letter);
  }
  char *query = separator + strlen("://");
  *uri = (Uri){.scheme = scheme, .target = unescape(strsep(&query, "?"))};
  return query ? parse_options(arena, query, uri) : NULL;
}

static int position_in(const char *const *list, const char *word) {
  for (int i = 0; list[i]; i++) {
    if (strcasecmp(list[i], word) == 0) return i;
  }
  return -1;
}

enum { LIST_TEXT_SIZE = 256 };

static const char *join(const char *const *list, char text[LIST_TEXT_SIZE]) {
  size_t used = 0;
  for (int i = 0; list[i] && used < LIST_TEXT_SIZE; i++) {
    used += snprintf(text + used, LIST_TEXT_SIZE - used, "%s%s", i ? ", " : "", list[i]);
  }
  return used ? text : "none";
}

Status *uri_check_options(const Uri *uri, const char *const *known) {
  for (size_t i = 0; i < uri->option_count; i++) {
    const char *name = uri->options[i].name;
    if (position_in(known, name) >= 0) continue;
    char text[LIST_TEXT_SIZE];
    return status_new(STATUS_INVALID_ARGUMENT, "%s:// has no option \"%s\"%s; its options are: %s",
                      uri->scheme, name, GUESS_TEXT(guess_among(name, known), ""),
                      join(known, text));
  }
  return NULL;
}

const char *uri_option(const Uri *uri, const char *name) {
  for (size_t i = uri->option_count; i-- > 0;) {
    if (strcasecmp(uri->options[i].name, name) == 0) return uri->options[i].value;
  }
  return NULL;
}

Status *uri_choice(const Uri *uri, const char *name, const char *const *choices, int *value) {
  const char *text = uri_option(uri, name);
  if (!text) return NULL;
  int position = position_in(choices, text);
  if (position < 0) {
    char list[LIST_TEXT_SIZE];
    return status_new(STATUS_INVALID_ARGUMENT, "%s=%s: expected one of: %s%s", name, text,
                      join(choices, list), GUESS_TEXT(guess_among(text, choices), ""));
  }
  *value = position;
  return NULL;
}

// strtod() with a decimal point, whatever locale the host program has set. NaN if there is no
// number.
static double read_number(const char *text, char **end) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  double number = strtod_l(text, end, plain);
  freelocale(plain);
  return *end == text ? NAN : number;
}

Status *uri_number(const Uri *uri, const char *name, double least, double most, double *value) {
  const char *text = uri_option(uri, name);
  if (!text) return NULL;
  char *end = NULL;
  double number = read_number(text, &end);
  if (*end || !(number >= least && number <= most)) {
    return status_new(STATUS_INVALID_ARGUMENT, "%s=%s: expected a number from %.15g to %.15g", name,
                      text, least, most);
  }
  *value = number;
  return NULL;
}

Status *uri_integer(const Uri *uri, const char *name, int64_t least, int64_t most, int64_t *value) {
  if (!uri_option(uri, name)) return NULL;
  double number = 0;
  TRY(uri_number(uri, name, (double)least, (double)most, &number));
  if (number != floor(number)) {
    return status_new(STATUS_INVALID_ARGUMENT, "%s=%s: expected a whole number", name,
                      uri_option(uri, name));
  }
  *value = (int64_t)number;
  return NULL;
}

Status *uri_size(const Uri *uri, const char *name, int64_t *value) {
  static const char units[] = "KMGT";
  const char *text = uri_option(uri, name);
  if (!text) return NULL;
  char *end = NULL;
  double bytes = read_number(text, &end);
  const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
  if (unit) {
    bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
    end += strcasecmp(end + 1, "iB") == 0 ? 2 : 1;
  }
  if ((*end && strcasecmp(end, "B") != 0) || !(bytes >= 1 && bytes < 0x1p62)) {
    return status_new(STATUS_INVALID_ARGUMENT, "%s=%s: expected a size such as 256M or 16G", name,
                      text);
  }
  *value = (int64_t)bytes;
  return NULL;
}
