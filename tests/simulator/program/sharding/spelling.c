// Reads and writes shardings as text.
#include "tests/simulator/program/sharding/spelling.h"

#include <string.h>

#include "simulator/program/sharding/gspmd.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"

Status *spelling_read(const char *text, int rank, int device_count, Tiling *tiling) {
  GspmdReader reader = {test_arena(), test_arena(), device_count};
  Xla__OpSharding *proto = NULL;
  *tiling = (Tiling){0};
  TRY(gspmd_parse(&reader, (Bytes){(const uint8_t *)text, strlen(text)}, &proto, tiling));
  return gspmd_read(&reader, proto, 0, rank, tiling);
}

const Tiling *spelled(const char *text, int rank) {
  Tiling *tiling = ARENA_NEW(test_arena(), Tiling);
  ASSERT_OK(spelling_read(text, rank, 8, tiling));
  return tiling;
}

const char *spelling_of(Sharding sharding, int rank, int device_count) {
  if (sharding_tile_count(sharding, rank) == 1) return "replicated";
  const char *text = "";
  for (int i = 0; i < rank; i++) {
    text = arena_printf(test_arena(), "%s%s%" PRId64, text, i ? "x" : "", sharding.counts[i]);
  }
  for (int i = 0; i < device_count; i++) {
    text = arena_printf(test_arena(), "%s%c%" PRId64, text, i ? ',' : ':', sharding.tile_of[i]);
  }
  return text;
}
