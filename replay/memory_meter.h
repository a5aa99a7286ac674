// Adds up the bytes of live buffers in the order of submission, so that timing plays no part.
// Not thread-safe.
#pragma once

#include "recorder/handles.h"
#include "replay/catalog.h"

typedef struct MemoryMeter {
  double peak_bytes;  // On the fullest core, with the temporaries of the program that it ran.
  // The rest is private.
  HandleTable buffers;
  Map bytes_in_use;  // By core.
} MemoryMeter;

void memory_meter_init(MemoryMeter *meter);

// `program` is the one that the entry runs, or NULL.
MUST_USE Status *memory_meter_add_entry(MemoryMeter *meter, const EntryRow *row,
                                        const RequestEntry *request, const ProgramSummary *program);

void memory_meter_add_call(MemoryMeter *meter, const CallRow *row);

void memory_meter_destroy(MemoryMeter *meter);
