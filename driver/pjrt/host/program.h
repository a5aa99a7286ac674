// What a compiled program's handle names. Any thread may use it.
#pragma once

#include "driver/pjrt/host/array.h"
#include "driver/pjrt/host/source.h"

// A plugin compiles for given cores, and the protocol names them only at each run.
typedef struct Placement {
  PJRT_LoadedExecutable *loaded;
  struct Placement *next;
  size_t core_count;  // 0 for one that runs on any one core.
  int32_t cores[];
} Placement;

typedef struct Ports {
  Port *at;
  size_t count;
} Ports;

typedef struct HostProgram {
  Arena arena;
  const char *name;
  Source source;
  bool outlined;  // Otherwise its parameters are unknown, and any of them may be donated.
  Ports parameters;
  Ports outputs;
  const int32_t *donated;
  size_t donated_count;
  Channel *channels;
  size_t channel_count;
  Placement *_Atomic placements;  // Only ever grows, at the front.
} HostProgram;

// Compiles the program for these cores, unless that has been done. Runs below the job's guard.
MUST_USE Status *host_program_place(Job *job, HostProgram *program, const int32_t *cores,
                                    size_t count, const Placement **placement);

void host_program_free(const Host *host, HostProgram *program);
