// Reads modules from the source tree.
#include "tests/simulator/program/modules.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/message.h"
#include "tests/support/assertions.h"

Hlo__Module *module_load(Arena *arena, const char *name) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/tests/simulator/program/modules/%s.hlo", getenv("TPURR_SOURCE"),
           name);
  FILE *file = fopen(path, "rb");
  cr_assert(file, "cannot open %s", path);
  static uint8_t data[1 << 16];
  Bytes wire = {data, fread(data, 1, sizeof data, file)};
  fclose(file);
  Hlo__Module *module = NULL;
  ASSERT_OK(message_unpack(arena, &hlo__module__descriptor, wire, &module));
  return module;
}

Bytes module_pack(Arena *arena, const Hlo__Module *module) {
  Bytes wire;
  ASSERT_OK(message_pack(arena, module, &wire));
  return wire;
}
