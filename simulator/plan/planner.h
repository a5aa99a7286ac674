// What the planner's passes share. They run on one thread, below the guards of both arenas. Only
// ops, shapes, strides and constants outlive planning, in the plan's arena.
//
//   plan.c           runs the passes
//
//   inline.c         inlines the program into a list of steps, each writing buffers of its own
//   control.c        turns loops and cases into jumps
//   nested_manual.c  inlines a shard_map within another; manual.c plans the outermost on its own
//   reuse.c          merges equal ops, and hoists those that a loop does not change
//   lower.c          turns any other op into steps, by its row in rules.c
//   view.c           turns broadcasts, transposes and the like into strides
//   simplify.c       folds constants, drops needless ops, and moves ops before broadcasts
//   ramp.c           follows the integers that are computed from iotas
//   dot.c            moves a part of a dot's work into fusions
//   fuse.c           gathers element-wise ops, and the reductions they feed, into single steps
//   outline.c        gives each of those steps its op
//
//   lifetime.c       drops dead steps, and drops copies by letting their two sides share memory
//   band.c           joins fusions that can go through their arrays together, row by row
//   place.c          gives temporaries their offsets in one block
//
//   code.c           writes the steps out as instructions
//   command.c        writes those that call a kernel
//   small_copy.c     writes those on a few elements, which need none; so does small_fusion.c
#pragma once

#include "base/map.h"
#include "simulator/plan/plan.h"

enum { ELEMENTWISE_MAX_OPERANDS = 3 };

typedef enum Home {
  HOME_TEMPORARY,
  HOME_ARGUMENT,
  HOME_RESULT,
  HOME_CONSTANT,
  HOME_SCRATCH,  // Only of what instructions pass to each other.
  HOME_COUNT,
} Home;

// Memory for one array.
typedef struct Buffer {
  Home home;
  size_t bytes;
  int port;              // Which argument or result.
  const void *constant;  // HOME_CONSTANT only.
  int64_t shard_count;   // That a TPU would cut it into; 0 if that is not known.

  struct Reader *readers;      // The groups that read it.
  int read_count;              // Of the operands that show it, in steps that must run.
  struct Banded *banded;       // Of the last band to write it. May be NULL.
  int written_at;              // The position of the step that last replaced its contents.
  struct Interval *intervals;  // When it holds something, latest first.
  struct Buffer *shares;       // If not NULL, that buffer stands for this one.
  bool is_listed;              // For placing.
  size_t offset;               // Of a temporary.
} Buffer;

// From the write of a value to its last read. Step p has two moments: 2p and 2p + 1.
typedef struct Interval {
  int first;
  int last;
  struct Interval *earlier;
} Interval;

// An array inside a buffer.
typedef struct View {
  Shape shape;
  const int64_t *strides;  // In elements, as is the offset.
  int64_t offset;
  Buffer *buffer;
  int shard_count;  // Of the value that it shows, which a copy's buffer inherits; or 0.
} View;

// A value of the inlined program. That of an element-wise op has no buffer until a step needs one.
typedef struct Node {
  View view;
  struct Block *block;    // In which it is defined.
  int64_t number;         // Equal ops on equal numbers give equal values.
  const int64_t *ramp;    // The weight of each index, as ramp.c explains; or NULL.
  struct Node *reshaped;  // An element-wise op, if this is that in another shape.
  struct Node *rounded;   // Its conversion to bf16, for dots. May be NULL.
  // Of an element-wise op:
  const Op *op;
  struct Node **operands;
  struct Group *group;
  struct Node *next_member;
  struct Node *copy;  // That computes it again. May be NULL.
  // While outline.c builds the region of `scalar_group`, which reads or computes this node:
  const struct Group *scalar_group;
  Value *scalar;
} Node;

typedef enum StepKind {
  STEP_KERNEL,
  STEP_LABEL,
  STEP_JUMP,    // To targets[0].
  STEP_BRANCH,  // To the target that operands[0] picks, as a case does.
} StepKind;

typedef struct Step {
  StepKind kind;
  const Op *source;  // To blame for errors.
  const Op *op;
  const Kernel *kernel;
  struct Group *group;  // Of a fusion, which has no op, operands or results until lifetime.c.
  const void *state;    // That the kernel is prepared from. May be NULL.
  int early_count;      // Of a band's first operands, which it reads before it stores a row.
  // A jump or branch also lists what must survive it. A label with a target starts a loop, whose
  // last step that is.
  View *operands;
  View *results;
  struct Step **targets;
  int operand_count;
  int result_count;
  int target_count;
  int position;
  struct Step *next;
} Step;

// Steps that run one after another. A nested block joins its parent's list once it is complete.
typedef struct Block {
  Step *first;
  Step *last;
  struct Block *outer;
  int depth;
  bool is_loop;
  bool is_complete;  // Its values are out of reach.
} Block;

// The nodes of one inlined region.
typedef struct Scope {
  const Region *region;
  Node **nodes;
  const struct Scope *outer;
} Scope;

typedef struct Planner {
  Arena *arena;       // Dies when planning ends.
  Arena *plan_arena;  // Lives as long as the plan.
  Numerics numerics;
  const Lineup *lineup;
  KernelOptions options;
  bool rewrites;  // Otherwise each op is computed as it stands, so that it can be checked.
  Block *block;   // That is being filled.
  Map *known;     // Nodes by their signatures.
  int64_t node_count;
  Location caller;  // Of the innermost op around this one that has a source line.
  const Op *next;   // That follows this one in its region. May be NULL.
  size_t constant_bytes;
} Planner;

// step.c

Buffer *buffer_new(Planner *planner, Home home, Shape shape);
Step *step_new(Planner *planner, StepKind kind, const Op *source);
void step_add_operand(Planner *planner, Step *step, View view);
void step_add_result(Planner *planner, Step *step, View view);
void step_add_target(Planner *planner, Step *step, Step *target);

// How many of a fusion's first results are totals. 0 for any other step.
int step_reduced_count(const Step *step);

void block_add(Block *block, Step *step);
void block_add_block(Block *block, const Block *inner);

// Whether the current block may read `node`. While an op is hoisted, the loops that it has left are
// out of reach, although they are not complete.
bool block_reaches(const Planner *planner, const Node *node);

// Makes a new block, nested in the current one, current. Leaving it does not add it to any list.
Block *block_enter(Planner *planner, bool is_loop);
void block_leave(Planner *planner);

// Adds a step that copies `source` into the whole of `target`.
void emit_copy(Planner *planner, View target, View source);

// A copy in a new temporary.
View emit_temporary_copy(Planner *planner, View source);

// Copies each source into its target as if all at once: a source may be a view of any target.
void emit_moves(Planner *planner, const View *targets, Node *const *sources, int count);

// view.c

View view_whole(Planner *planner, Shape shape, Buffer *buffer);
View view_temporary(Planner *planner, Shape shape);
View view_temporary_like(Planner *planner, View model);  // In its shape and its shards.
View view_constant(Planner *planner, Shape shape, Literal literal);
bool view_is_dense(const View *view);
bool view_is_whole(const View *view);
bool view_is_splat(const View *view);

// The first element of `source`, repeated to fill `shape`.
View view_splat(View source, Shape shape);
View view_broadcast(Planner *planner, View source, Shape shape, Ints dimensions);

// Repeats `source` along its dimensions of size 1.
View view_stretch(Planner *planner, View source, Shape shape);

// May have to copy.
View view_reshape(Planner *planner, View source, Shape shape);

// The result of a broadcast, reverse, slice or transpose.
View view_through(Planner *planner, const Op *op, View source);

// fuse.c

Node *node_new(Planner *planner, View view);

// A token, or an array without elements.
Node *node_empty(Planner *planner, Shape shape);

// The node's array in memory. For an element-wise op, this is what makes its fusion a step.
View node_view(Planner *planner, Node *node);

// The same elements in another shape, which needs them in memory no sooner.
Node *node_reshape(Planner *planner, Node *node, Shape shape);

// The operands have as many elements as `shape`. Here an iota gives each element's position.
Node *fuse_elementwise(Planner *planner, const Op *op, Shape shape, Node *const *operands);
void fuse_reduce(Planner *planner, const Op *op, Node *const *given, Node **results);

// Computes an op on `operand` alone in the same group, open or not. NULL if `operand` is in memory.
Node *fuse_beside(Planner *planner, const Op *op, Shape shape, Node *operand);

// Makes steps of the groups that read `buffer`, so that the next step may change it in place.
void fuse_close_readers(Planner *planner, Buffer *buffer);

// outline.c

// Gives a fusion's step its op, operands and results, for the buffers that are read.
void outline_group(Planner *planner, Step *step);

// Each adds an op on scalars to `region`. That of outline_op() still lacks its operands.
Value *outline_constant(Arena *arena, Region *region, const Node *node);
Op *outline_op(Arena *arena, Region *region, const Op *source, ElementType type);

// simplify.c

// The one element of a constant that has no other. NULL for any other node.
const void *node_constant(const Node *node);

// Lowers an element-wise op, which need have no values of its own, with a result of `shape`.
MUST_USE Status *simplify_elementwise(Planner *planner, const Op *op, Shape shape,
                                      Node *const *given, Node **result);

// ramp.c

// The weights of an element-wise op's result, or NULL if it is no ramp.
const int64_t *ramp_of(Planner *planner, const Op *op, Shape shape, Node *const *operands);

// The ramp as a constant or as positions, or NULL if it is neither.
Node *ramp_simplify(Planner *planner, const Op *op, Shape shape, const int64_t *ramp);

// reuse.c

enum { SIGNATURE_WORDS = 40 };

// All that decides the value of an op.
typedef struct Signature {
  int64_t words[SIGNATURE_WORDS];
  int count;
} Signature;

// The result of an equal op that has been lowered, or NULL. Fills in `signature`.
Node *reuse_find(Planner *planner, const Op *op, Node *const *operands, Signature *signature);
void reuse_remember(Planner *planner, const Signature *signature, Node *const *results);

// The current block, or one outside the loops that do not change the operands.
Block *reuse_choose_block(const Planner *planner, const Op *op, Node *const *operands);

// lower.c

// Any op but those of control flow. `results` has room for its results.
MUST_USE Status *lower_op(Planner *planner, const Op *op, Node *const *operands, Node **results);

// inline.c

// Inlines `region` into the current block. `results` has room for its results.
MUST_USE Status *inline_region(Planner *planner, const Scope *outer, const Region *region,
                               Node *const *arguments, Node **results);

// `parameters` says which are aliased, and may be NULL.
MUST_USE Status *inline_entry_point(Planner *planner, const Region *main, const Port *parameters);

// control.c

MUST_USE Status *lower_while(Planner *planner, const Scope *scope, const Op *op, Node **operands,
                             Node **results);
MUST_USE Status *lower_case(Planner *planner, const Scope *scope, const Op *op, Node **operands,
                            Node **results);

// nested_manual.c

MUST_USE Status *lower_nested_manual(Planner *planner, const Scope *scope, const Op *op,
                                     Node **operands, Node **results);

// plan.c

// plan_create() for any function. Copies `lineup`, but borrows its lists.
MUST_USE Status *plan_region(const Region *function, const Port *parameters, Numerics numerics,
                             KernelOptions options, const Lineup *lineup, Plan **plan);

typedef struct Steps {
  Step **at;
  int count;
} Steps;

// band.c

// Replaces some of `steps`, in place, with bands.
Steps band_steps(Planner *planner, Steps steps);

// lifetime.c

// The steps that must run.
Steps lifetime_drop_dead(Planner *planner, const Block *block);

// Drops copies, in place. Afterwards each buffer stands for itself or has one that does.
Steps lifetime_share(Planner *planner, Steps steps);
Buffer *buffer_owner(Buffer *buffer);

// place.c

// Sets the offsets of temporaries, and their sizes in `summary`.
void place_temporaries(Planner *planner, Steps steps, PlanSummary *summary);
