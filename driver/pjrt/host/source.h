// What it takes to have the plugin compile a program, for any cores.
#pragma once

#include "driver/pjrt/host/state.h"

// It never changes once it is read.
typedef struct Source {
  ProgramFormat format;  // Not HLO_PROTO.
  Bytes code;
  Bytes options;  // Complete. Empty for an EXECUTABLE that keeps its own.
} Source;

// Fills in a source that lives in `kept`, and needs no guard of that arena. An HLO program is also
// outlined, in the job's arena; for any other, `*outline` is zeroed. If it is to be `recompiled`,
// an EXECUTABLE is replaced by its source.
MUST_USE Status *host_source_read(Job *job, bool recompiled, Arena *kept, Source *source,
                                  Outline *outline);

// Compiles for `count` cores, by replica and then by partition; for none, as the options say.
MUST_USE Status *host_source_compile(Job *job, const Source *source, const int32_t *cores,
                                     size_t count, PJRT_LoadedExecutable **loaded);

void host_unload(const Host *host, PJRT_LoadedExecutable *loaded);
