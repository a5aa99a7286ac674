// The pjrt:// back end: drives any PJRT plugin. docs/hardware.md has its options.
#pragma once

#include "driver/pjrt/outline.h"
#include "driver/uri.h"

// Outlines a program for a plugin that does not give its optimised programs back as HLO. It runs
// below the guard of `arena`, and gives the shapes of whole arrays.
typedef Status *OutlineReader(Arena *arena, ProgramFormat format, Bytes code, Outline *outline);

MUST_USE Status *host_open(const Uri *uri, OutlineReader *read_outline, Driver **driver);
