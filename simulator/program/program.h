// A program that has been read and checked. It never changes, so any thread may use it.
#pragma once

#include "proto/tpu_driver.pb-c.h"
#include "simulator/program/ir.h"

// What a program says of one parameter or result of its main function.
typedef struct Port {
  const char *memory_kind;  // NULL for the default.
  const char *layout;       // That it asks for, as in "{0,1}" or "{0,1:T(8,128)}"; or NULL.
  Sharding sharding;        // Over the program's partitions. `main` itself sees the whole array.
  const Tiling *tiling;     // What the program states of that; or NULL.
  // If above 1, each device holds one of this many terms of a sum. `main` then sees the terms end
  // to end along dimension 0, which a scalar gains for the purpose.
  int term_count;
  bool is_scalar_sum;
  // Of a parameter:
  bool donated;        // The caller may give up the argument.
  int aliased_result;  // The result, of the same size, that may then take its memory; or -1.
} Port;

// What one device holds of the port, which `main` sees as `whole`. It borrows `dims`.
Shape port_shard_shape(const Port *port, Shape whole, int64_t *dims);

// The port's sharding as XLA reports it. Runs below arena_guard().
Xla__OpSharding *port_sharding_to_proto(Arena *arena, const Port *port, Shape whole,
                                        int device_count);

typedef struct Program {
  Arena arena;  // Holds the program and all that it points to.
  const char *name;
  const Region *main;
  Port *parameters;  // As many as `main` has.
  Port *results;
  // How the results nest in tuples, in pre-order: -1 for an array, else the size of a tuple.
  // Only HLO has tuples of its own; StableHLO's results are one flat tuple.
  Ints result_nesting;
  int partition_count;  // As the program says, else as it was compiled for, else 1.
} Program;

// Reads and checks a program, and keeps no reference to the request. An op that cannot be run is no
// error here. Errors name the program, and the op and its source line where there is one.
MUST_USE Status *program_read_request(const CompileRequest *request, Program **program);

// The same without compile options: a port whose sharding is not stated is replicated.
MUST_USE Status *program_read(ProgramFormat format, Bytes code, Program **program);

// Accepts NULL.
void program_free(Program *program);

// Verifies every op that `main` reaches against its row of ops.def. program_read() calls it; so do
// tests that build a program themselves.
MUST_USE Status *program_check(const Program *program);

enum { FINGERPRINT_TEXT_SIZE = 33 };

// 32 hex digits that depend on what the program computes, and not on names or source locations.
MUST_USE Status *program_fingerprint(const Program *program, char text[FINGERPRINT_TEXT_SIZE]);

// The same, but it also depends on each op's leeway, and so tells apart what hardware may.
MUST_USE Status *program_strict_fingerprint(const Program *program,
                                            char text[FINGERPRINT_TEXT_SIZE]);

// Estimates by XLA's conventions: a loop counts once, and a case as its dearest branch.
typedef struct Cost {
  double flops;
  double transcendentals;
  double bytes_accessed;
} Cost;

MUST_USE Status *program_cost(const Program *program, Cost *cost);
