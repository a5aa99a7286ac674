// A checked program, with its calls inlined, as the arrays and the ties between their dimensions
// along which shardings propagate. It lives in a guarded scratch arena, as do all calls here.
#pragma once

#include "base/map.h"
#include "simulator/program/program.h"
#include "simulator/program/sharding/tiling.h"

typedef struct Link Link;

// An array that is cheap to compute again does not tie its users together: each gets a copy.
typedef enum Origin { ORIGIN_COMPUTED, ORIGIN_SCALAR, ORIGIN_CONSTANT } Origin;

// One or more values that have the same sharding.
typedef struct Slot {
  Shape shape;
  Tiling tiling;
  Link **links;
  int link_count;
  int use_count;
  Origin origin;
  bool takes_constraint;     // It has no sharding of its own, so it may start from `constraint`.
  const Tiling *constraint;  // That its users agree on.
} Slot;

// The part of a dimension that a factor stands for.
typedef struct Term {
  int member;
  int dimension;
  int64_t major;  // The product of the parts before it.
  int64_t size;   // 0 if it is the last part.
} Term;

// Dimensions that are best cut alike, as one letter of an einsum is.
typedef struct Factor {
  Term *terms;
  int term_count;
  bool communicates;  // Cutting it costs a collective, so it has a lower priority.
} Factor;

// What decides when a link's turn comes.
typedef enum LinkKind {
  LINK_OTHER,
  LINK_ELEMENTWISE,
  LINK_REARRANGING,  // Also the edges of control flow.
  LINK_SLICING,
  LINK_BROADCAST,
  LINK_RETURN,
} LinkKind;

struct Link {
  LinkKind kind;
  Slot **members;  // The operands, then the results.
  int member_count;
  int operand_count;
  Factor *factors;
  int factor_count;
  bool queued;
};

typedef struct Binding {
  Value *value;
  const Slot *slot;
} Binding;

typedef struct Graph {
  Arena *arena;
  int device_count;
  Slot **parameters;  // Of `main`. The caller of graph_build() supplies both.
  Slot **results;
  Link **links;  // In the order of the program.
  int link_count;
  int most_factors;  // In one link.
  Binding *bindings;
  int binding_count;
} Graph;

// graph.c

// `stated` is NULL if propagation is free to choose.
Slot *slot_new(Graph *graph, Shape shape, const Tiling *stated);
MUST_USE Status *graph_build(Graph *graph, const Region *main);

// factors.c

// Sets the kind and the factors of a link whose members are the op's operands and results.
void factors_of_op(Arena *arena, const Op *op, Link *link);

// For members of one rank, scalars aside. In member `whole`, `manual` makes the major cuts.
void factors_of_edge(Arena *arena, Link *link, int whole, Sharding manual);

// propagate.c

// Cuts the slots further until nothing changes.
void graph_propagate(Graph *graph);
