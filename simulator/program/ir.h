// The one representation that HLO and StableHLO are read into.
//
// Values are arrays or tokens of static shape, each defined once. There are no tuples: readers
// flatten them, and an op may have several results. Layouts are dropped. A program never changes
// once it is read, so any thread may use it.
#pragma once

#include "base/arena.h"
#include "driver/shape.h"
#include "simulator/program/attributes.h"

typedef enum OpCode {
#define OP(code, ...) OP_##code,
#include "simulator/program/ops.def"
#undef OP
  OP_COUNT,
} OpCode;

typedef struct Op Op;
typedef struct Region Region;

typedef struct Value {
  Shape shape;
  const Op *op;  // That defines it; NULL for a parameter.
  const Region *region;
  int index;  // Below region->value_count. Parameters come first.
  // Both are zero in a program of one partition. In a manual body they speak of the axes that are
  // not manual.
  int shard_count;       // A device would hold one of this many parts. 0 stands for 1.
  const Tiling *tiling;  // What the program states of an op's result; or NULL.
} Value;

// One op of the client's, which it may have expanded into several of ours. They then share this.
typedef struct ClientOp {
  const char *name;
} ClientOp;

// The line of the user's program that an op came from.
typedef struct Location {
  const char *file;  // NULL if unknown.
  int line;
  const ClientOp *client_op;  // NULL if unknown.
} Location;

struct Op {
  OpCode code;
  int operand_count;
  int result_count;
  int region_count;
  Value **operands;
  Value **results;
  Region **regions;
  Location location;
  OpAttributes attributes;
  // A hash of what the program says about how exact the op must be: its accuracy, the stability of
  // a sort, a recall target, or that the host computes it. Hardware heeds these, and no kernel
  // does.
  uint64_t leeway;
};

// A list of ops, each after those that it uses.
//
// A function has no parent, and any number of ops may share it. Any other region belongs to one op
// of its parent, and may use the values that precede that op in the regions around it. Functions
// are not recursive.
struct Region {
  const Region *parent;
  Value **parameters;
  Op **ops;
  Value **results;
  int parameter_count;
  int op_count;
  int result_count;
  int value_count;
};

// The most regions that may enclose an op, those reached through calls included.
enum { REGION_MAX_DEPTH = 200 };

// All of these run below arena_guard().

Region *region_new(Arena *arena, const Region *parent);

// Parameters are added before any op. The shape's dimensions are borrowed.
Value *region_add_parameter(Arena *arena, Region *region, Shape shape);
void region_add_result(Arena *arena, Region *region, Value *value);

// To the ops from position `first` on, which stand for one of the client's.
void region_grant_leeway(Region *region, int first, uint64_t leeway);

// Appends an op with nothing but a code.
Op *region_add_op(Arena *arena, Region *region, OpCode code);
void op_add_operand(Arena *arena, Op *op, Value *value);
void op_add_region(Arena *arena, Op *op, Region *region);

// `region` is the one that holds `op`. The shape's dimensions are borrowed.
Value *op_add_result(Arena *arena, Region *region, Op *op, Shape shape);
