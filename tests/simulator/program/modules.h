// The HLO modules that write_modules.py had real clients make.
#pragma once

#include "proto/hlo.pb-c.h"
#include "tests/support/builder.h"

// A fresh copy of modules/NAME.hlo, in `arena`.
Hlo__Module *module_load(Arena *arena, const char *name);

// Encodes `module` in `arena`.
Bytes module_pack(Arena *arena, const Hlo__Module *module);
