// The compiled form of a formula: a list of loop calls on numbered slots, each of which points to
// an input, an output, a constant or a register.
#pragma once

#include "simulator/kernels/elementwise/formula.h"
#include "simulator/kernels/elementwise/term.h"

typedef struct Step {
  Loop *loop;
  int out;
  int operands[LOOP_MAX_OPERANDS];
  unsigned varying;
  int limit;  // The most elements to compute: just a block if the result is uniform.
} Step;

// A slot that is neither an input nor an output.
typedef struct Local {
  const void *constant;  // NULL for a register.
  int64_t offset;        // The bytes that an element takes in all the registers before this one.
} Local;

// The slots are the inputs, then the outputs, then the locals.
struct Formula {
  Step *steps;
  Local *locals;
  int *advances;  // For each input and output, the bytes from one element to the next.
  int step_count;
  int input_count;
  int output_count;
  int local_count;
  int64_t register_bytes;  // That an element takes in all the registers.
  int64_t tile;            // How many elements go through the steps together.
  int64_t cost;            // Of an element: roughly, in additions of f32.
  OpCode combiner;
};

// A formula whose inputs are the first `input_count` terms of `graph`, and whose outputs are
// `results`, of the given types. A uniform input is laid out as a Loop wants it. Runs of more than
// `usual_count` elements may be slow. Runs below arena_guard(), and lives in the graph's arena.
Formula *schedule_formula(Graph *graph, int input_count, Term *const *results,
                          const ElementType *types, int result_count, int64_t usual_count);
