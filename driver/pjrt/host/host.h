// The pjrt:// back end: drives any PJRT plugin. docs/reference/pjrt.md has its options.
#pragma once

#include "driver/job/peers.h"
#include "driver/pjrt/outline.h"
#include "driver/uri.h"

// Outlines a program for a plugin that does not give its optimised programs back as HLO. It runs
// below the guard of `arena`, and gives the shapes of whole arrays.
typedef Status *OutlineReader(Arena *arena, ProgramFormat format, Bytes code, Outline *outline);

MUST_USE Status *host_open(const Uri *uri, OutlineReader *read_outline, Driver **driver);

// The same for one process of a job. The plugin borrows the peers' store for the driver's life.
MUST_USE Status *host_open_among(const Uri *uri, OutlineReader *read_outline, const Peers *peers,
                                 Driver **driver);
