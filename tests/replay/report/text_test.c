// Escapes and units.
#include "replay/report/text.h"

#include <string.h>

#include "tests/support/assertions.h"
#include "tests/support/written.h"

static void assert_writes(void (*write)(FILE *, const char *), const char *text,
                          const char *expected) {
  const char *actual = WRITTEN(write(stream, text));
  cr_assert_str_eq(actual, expected, "wrote %s, not %s", actual, expected);
}

Test(text, plain_text_cannot_drive_a_terminal) {
  assert_writes(text_write_plain, "a\033[2J\r\n\x7f", "a?[2J???");
  assert_writes(text_write_plain,
                "\xc2\x9b"
                "2J \x9b",
                "?2J ?");                                // CSI, encoded and raw.
  assert_writes(text_write_plain, "\xe2\x80\xa8", "?");  // A line separator.
  assert_writes(text_write_plain, "größe 步 🙂", "größe 步 🙂");
  cr_assert_eq(text_length("größe 步\xff"), 8);
}

Test(text, html_has_no_markup) {
  assert_writes(text_write_html, "</script>&'\"\n", "&#60;/script&#62;&#38;&#39;&#34;?");
}

Test(text, markdown_stays_in_its_cell) {
  assert_writes(text_write_markdown, "*a|b*\n[c](d)", "&#42;a&#124;b&#42;?&#91;c&#93;(d)");
  assert_writes(text_write_markdown, "_jit_f_", "&#95;jit_f&#95;");
  assert_writes(text_write_markdown_code, "jit__step[0]\n", "`jit__step[0]?`");
  assert_writes(text_write_markdown_code, "`\\|", "<code>&#96;&#92;&#124;</code>");
  assert_writes(text_write_markdown_code, "</code>", "<code>&#60;/code&#62;</code>");
}

Test(text, json_keeps_all_that_is_utf8) {
  cr_assert_str_eq(json_string_value(json_keep(json_text("é\xff\n\"\xe2\x82"))), "é?\n\"??");
}

// Jansson's own check is the reference.
Test(text, utf8_is_judged_as_jansson_judges_it) {
  static const unsigned char edges[] = {0,    'a',  0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0,
                                        0xc1, 0xc2, 0xdf, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5, 0xff};
  enum { N = COUNT_OF(edges) };
  size_t disagreements = 0;
  for (int i = 0; i < N * N * N * 4; i++) {
    const unsigned char bytes[] = {edges[i % N], edges[i / N % N], edges[i / N / N % N],
                                   edges[i / N / N / N * 3], 0};
    json_t *reference = json_string((const char *)bytes);
    json_t *value = json_text((const char *)bytes);
    disagreements += !value || (reference && !json_equal(value, reference));
    json_decref(reference);
    json_decref(value);
  }
  cr_assert_eq(disagreements, 0);
}

Test(text, quantities_keep_three_digits) {
  cr_assert_str_eq(DURATION_TEXT(999), "999 ns");
  cr_assert_str_eq(DURATION_TEXT(1254000), "1.25 ms");
  cr_assert_str_eq(DURATION_TEXT(999960), "1.00 ms");
  cr_assert_str_eq(DURATION_TEXT(9999), "10.0 us");
  cr_assert_str_eq(SIZE_TEXT(3.5 * 1024 * 1024), "3.50 MiB");
  char text[QUANTITY_TEXT_SIZE];
  cr_assert_str_eq(format_count(123456, text), "123456");
  cr_assert_str_eq(format_count(2.5e10, text), "25.0 G");
}
