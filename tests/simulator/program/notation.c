// Parses the notation. Tests are trusted to write it well.
#include "tests/simulator/program/notation.h"

#include <criterion/criterion.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static void skip(const char **text, const char *characters) {
  *text += strspn(*text, characters);
}

Shape parse_shape(const char **text) {
  int length = (int)strcspn(*text, "[");
  ElementType type = type_from_name(arena_printf(test_arena(), "%.*s", length, *text));
  cr_assert(type != TYPE_INVALID, "no shape at \"%s\"", *text);
  *text += length + 1;
  int64_t *dims = NULL;
  int rank = 0;
  while (**text != ']') {
    ARENA_APPEND(test_arena(), dims, rank, strtoll(*text, (char **)text, 10));
    skip(text, ",");
  }
  skip(text, "] ");
  return (Shape){type, rank, dims};
}

static Region *parse_region(OpCode code, const char **text, OpAttributes attributes) {
  Region *region = build_function();
  while (isalpha(**text)) {
    build_parameter(region, parse_shape(text));
  }
  Op *op = build_op(region, code, NULL, attributes);
  for (int i = 0; i < region->parameter_count; i++) {
    op_add_operand(test_arena(), op, region->parameters[i]);
  }
  skip(text, "-> ");
  while (isalpha(**text)) {
    region_add_result(test_arena(), region, build_result(region, op, parse_shape(text)));
  }
  while (**text == '{') {
    ++*text;
    OpAttributes unknown = {.opaque = {.name = "inner"}};
    op_add_region(test_arena(), op, parse_region(OP_UNKNOWN, text, unknown));
    ++*text;
    skip(text, " ");
  }
  return region;
}

Region *parse_function(OpCode code, const char *signature, OpAttributes attributes) {
  return parse_region(code, &signature, attributes);
}
