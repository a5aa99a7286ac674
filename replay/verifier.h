// Checks what a replay sends to the host against the recording. Not thread-safe.
//
// A download is only bytes, so the verifier follows each buffer's shape, and its layout on both
// sides, through allocations, compile results, runs and copies.
#pragma once

#include "recorder/handles.h"
#include "recorder/reader.h"
#include "replay/tolerance.h"

typedef struct Verifier {
  Trace *trace;
  const Tolerances *tolerances;
  int64_t compared;     // Downloads and transfers to the host.
  int64_t untyped;      // Those of them whose type was unknown.
  HandleTable handles;  // Private.
} Verifier;

// Which array a download reads, or which program a compile makes. The fields are private.
typedef struct Subject {
  struct Shapes *shapes;
  size_t index;
} Subject;

// Borrows both for life.
void verifier_init(Verifier *verifier, Trace *trace, const Tolerances *tolerances);
void verifier_destroy(Verifier *verifier);

// Sees each entry, with its recorded ids, and each call, in the order of the trace. The entry's
// `subject` is for verifier_check(), and lives as long as `arena`.
MUST_USE Status *verifier_follow(Verifier *verifier, const EntryRow *row,
                                 const RequestEntry *request, Arena *arena, Subject *subject);
void verifier_follow_call(Verifier *verifier, const CallRow *call);

// Takes in the response to an entry that succeeded both times. Sets `*difference`, which the caller
// frees, to what is wrong with it, or to NULL.
MUST_USE Status *verifier_check(Verifier *verifier, EntryKind kind, int64_t seq, Subject subject,
                                const ResponseEntry *replayed, Status **difference);
