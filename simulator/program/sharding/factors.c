// For each op, which dimensions of its operands and results are cut alike.
#include "simulator/program/op_name.h"
#include "simulator/program/sharding/graph.h"

typedef struct Draft {
  Arena *arena;
  const Op *op;  // NULL for an edge.
  Link *link;
} Draft;

// The members of an op with two operands.
enum { LHS, RHS, RESULT };

// Whether cutting a factor needs communication.
enum { LOCAL = false, COMMUNICATES = true };

static Shape shape_of(const Draft *draft, int member) {
  return draft->link->members[member]->shape;
}

static void begin_factor(const Draft *draft, bool communicates) {
  ARENA_APPEND(draft->arena, draft->link->factors, draft->link->factor_count,
               ((Factor){.communicates = communicates}));
}

// These add to the latest factor.

static void add_part(const Draft *draft, int member, int64_t dimension, int64_t major,
                     int64_t size) {
  Factor *factor = &draft->link->factors[draft->link->factor_count - 1];
  bool last = major * size == shape_of(draft, member).dims[dimension];
  ARENA_APPEND(draft->arena, factor->terms, factor->term_count,
               ((Term){member, (int)dimension, major, last ? 0 : size}));
}

static void add(const Draft *draft, int member, int64_t dimension) {
  add_part(draft, member, dimension, 1, 0);
}

static void add_members(const Draft *draft, int first, int count, int64_t dimension) {
  for (int member = first; member < first + count; member++) {
    if (shape_of(draft, member).rank > 0) add(draft, member, dimension);
  }
}

// The rank that all members but the scalars reach.
static int common_rank(const Draft *draft) {
  int common = 0;
  for (int i = 0; i < draft->link->member_count; i++) {
    int rank = shape_of(draft, i).rank;
    if (rank > 0 && (common == 0 || rank < common)) common = rank;
  }
  return common;
}

static bool keeps_size(const Draft *draft, int dimension) {
  int64_t size = -1;
  for (int i = 0; i < draft->link->member_count; i++) {
    Shape shape = shape_of(draft, i);
    if (shape.rank == 0) continue;
    if (size >= 0 && shape.dims[dimension] != size) return false;
    size = shape.dims[dimension];
  }
  return true;
}

static void tie_all(const Draft *draft, int dimension, bool communicates) {
  begin_factor(draft, communicates);
  add_members(draft, 0, draft->link->member_count, dimension);
}

// Every dimension goes through, even if it changes size.
static void aligned(const Draft *draft) {
  for (int d = 0, rank = common_rank(draft); d < rank; d++) {
    tie_all(draft, d, !keeps_size(draft, d));
  }
}

// Only the dimensions that keep their size go through.
static void unchanged(const Draft *draft) {
  for (int d = 0, rank = common_rank(draft); d < rank; d++) {
    if (keeps_size(draft, d)) tie_all(draft, d, LOCAL);
  }
}

// The arrays of a collective with several operands have nothing to do with each other.
static void collective(const Draft *draft) {
  if (draft->op->operand_count == 1) unchanged(draft);
}

static void matrices(const Draft *draft) {
  for (int d = 0; d < shape_of(draft, 0).rank - 2; d++) {
    tie_all(draft, d, LOCAL);
  }
}

static void sort(const Draft *draft) {
  Shape shape = shape_of(draft, 0);
  for (int d = 0; d < shape.rank; d++) {
    bool sorted = d == draft->op->attributes.dimension;
    if (!sorted || shape.dims[d] != shape_elements(shape)) tie_all(draft, d, sorted);
  }
}

static void update_slice(const Draft *draft) {
  for (int d = 0; d < shape_of(draft, 0).rank; d++) {
    begin_factor(draft, LOCAL);
    add_members(draft, 0, keeps_size(draft, d) ? 2 : 1, d);
    add(draft, draft->op->operand_count, d);
  }
}

static void broadcast(const Draft *draft) {
  Ints targets = draft->op->attributes.dimensions;
  for (int d = 0; d < targets.count; d++) {
    if (shape_of(draft, 0).dims[d] != shape_of(draft, 1).dims[targets.at[d]]) continue;
    begin_factor(draft, LOCAL);
    add(draft, 0, d);
    add(draft, 1, targets.at[d]);
  }
}

static void transpose(const Draft *draft) {
  Ints sources = draft->op->attributes.dimensions;
  for (int d = 0; d < sources.count; d++) {
    begin_factor(draft, LOCAL);
    add(draft, 0, sources.at[d]);
    add(draft, 1, d);
  }
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return b == 0 ? a : greatest_common_divisor(b, a % b);
}

// A place among the dimensions of one side of a reshape.
typedef struct Side {
  const int64_t *dims;
  int dimension;
  int64_t start;  // The product of the dimensions before it, and that with it.
  int64_t end;
} Side;

static void advance(Side *side) {
  side->start = side->end;
  side->end *= side->dims[++side->dimension];
}

// Both sides are read as one list of parts, from major to minor, as far as they agree.
static void reshape(const Draft *draft) {
  int64_t total = shape_elements(shape_of(draft, 0));
  Side sides[] = {{shape_of(draft, 0).dims, -1, 1, 1}, {shape_of(draft, 1).dims, -1, 1, 1}};
  for (int64_t done = 1; done < total;) {
    for (int i = 0; i < 2; i++) {
      while (sides[i].end == done) {
        advance(&sides[i]);
      }
    }
    int64_t size = greatest_common_divisor(sides[0].end / done, sides[1].end / done);
    if (size > 1) {
      begin_factor(draft, LOCAL);
      for (int i = 0; i < 2; i++) {
        add_part(draft, i, sides[i].dimension, done / sides[i].start, size);
      }
      done *= size;
      continue;
    }
    while (sides[0].end != sides[1].end) {
      advance(&sides[sides[1].end < sides[0].end]);
    }
    done = sides[0].end;
  }
}

static void reduce(const Draft *draft) {
  const Op *op = draft->op;
  for (int d = 0, kept = 0; d < shape_of(draft, 0).rank; d++) {
    bool reduced = ints_contain(op->attributes.dimensions, d);
    begin_factor(draft, reduced);
    add_members(draft, 0, op->result_count, d);
    if (!reduced) add_members(draft, op->operand_count, op->result_count, kept++);
  }
}

static void dot(const Draft *draft) {
  const Dot *dot = &draft->op->attributes.dot;
  const Ints batch[] = {dot->lhs_batch, dot->rhs_batch};
  const Ints contracting[] = {dot->lhs_contracting, dot->rhs_contracting};
  int next = 0;
  for (int i = 0; i < batch->count; i++) {
    begin_factor(draft, LOCAL);
    add(draft, LHS, batch[LHS].at[i]);
    add(draft, RHS, batch[RHS].at[i]);
    add(draft, RESULT, next++);
  }
  for (int side = LHS; side <= RHS; side++) {
    for (int d = 0; d < shape_of(draft, side).rank; d++) {
      if (ints_contain(batch[side], d) || ints_contain(contracting[side], d)) continue;
      begin_factor(draft, LOCAL);
      add(draft, side, d);
      add(draft, RESULT, next++);
    }
  }
  for (int i = 0; i < contracting->count; i++) {
    begin_factor(draft, COMMUNICATES);
    add(draft, LHS, contracting[LHS].at[i]);
    add(draft, RHS, contracting[RHS].at[i]);
  }
}

static void convolution(const Draft *draft) {
  const Convolution *all = &draft->op->attributes.convolution;
  int64_t groups = all->feature_group_count * all->batch_group_count;
  if (groups > 1) {
    begin_factor(draft, LOCAL);
    add_part(draft, LHS, all->batch_group_count > 1 ? all->input.batch : all->input.feature, 1,
             groups);
    add_part(draft, RHS, all->kernel.batch, 1, groups);
    add_part(draft, RESULT, all->output.feature, 1, groups);
  }
  begin_factor(draft, LOCAL);
  add_part(draft, LHS, all->input.batch, all->batch_group_count, 0);
  add(draft, RESULT, all->output.batch);
  // An input's spatial dimension goes with the longer of the window and the output.
  for (int i = 0; i < all->window.count; i++) {
    int64_t places = shape_of(draft, RESULT).dims[all->output.spatial.at[i]];
    begin_factor(draft, COMMUNICATES);
    add(draft, LHS, all->input.spatial.at[i]);
    if (places >= all->window.at[i].size) {
      add(draft, RESULT, all->output.spatial.at[i]);
    } else {
      add(draft, RHS, all->kernel.spatial.at[i]);
    }
  }
  begin_factor(draft, COMMUNICATES);
  add_part(draft, LHS, all->input.feature, all->feature_group_count, 0);
  add(draft, RHS, all->kernel.feature);
  begin_factor(draft, LOCAL);
  add_part(draft, RHS, all->kernel.batch, groups, 0);
  add_part(draft, RESULT, all->output.feature, groups, 0);
}

// The members are `count` arrays, the indices, `count` arrays of slices, and a scatter's results.
static void add_indexed_arrays(const Draft *draft, int count, int64_t dimension) {
  add_members(draft, 0, count, dimension);
  if (draft->op->code == OP_SCATTER) add_members(draft, 2 * count + 1, count, dimension);
}

static void indexing(const Draft *draft) {
  const Indexing *all = &draft->op->attributes.indexing;
  bool scatters = draft->op->code == OP_SCATTER;
  int count = draft->op->result_count;
  Shape array = shape_of(draft, 0);
  Shape slices = shape_of(draft, count + 1);
  DimensionSet tied = 0;
  for (int d = 0, windowed = -1, batch = 0; d < slices.rank; d++) {
    int64_t source = -1;
    if (ints_contain(all->window_dims, d)) {
      do {
        windowed++;
      } while (ints_contain(all->collapsed_dims, windowed) ||
               ints_contain(all->operand_batching_dims, windowed));
      if (array.dims[windowed] != slices.dims[d]) continue;
      source = windowed;
      begin_factor(draft, LOCAL);
    } else {
      batch += batch == all->index_vector_dim;
      for (int i = 0; i < all->index_batching_dims.count; i++) {
        if (all->index_batching_dims.at[i] == batch) source = all->operand_batching_dims.at[i];
      }
      begin_factor(draft, scatters && source < 0);
      add(draft, count, batch++);
    }
    add_members(draft, count + 1, count, d);
    if (source < 0) continue;
    add_indexed_arrays(draft, count, source);
    tied |= UINT64_C(1) << source;
  }
  for (int d = 0; scatters && d < array.rank; d++) {
    if (set_has(tied, d)) continue;
    begin_factor(draft, !ints_contain(all->collapsed_dims, d));
    add_indexed_arrays(draft, count, d);
  }
}

typedef struct Rule {
  void (*tie)(const Draft *draft);
  LinkKind kind;
} Rule;

// Element-wise ops need no row. Nothing propagates through any other op without one.
static const Rule rules[OP_COUNT] = {
    [OP_ALL_GATHER] = {collective},
    [OP_ALL_REDUCE] = {collective},
    [OP_ALL_TO_ALL] = {collective},
    [OP_APPROX_TOP_K] = {unchanged},
    [OP_BITCAST] = {unchanged},
    [OP_BROADCAST] = {broadcast, LINK_BROADCAST},
    [OP_CHOLESKY] = {aligned},
    [OP_COLLECTIVE_BROADCAST] = {collective},
    [OP_COLLECTIVE_PERMUTE] = {collective},
    [OP_CONCATENATE] = {aligned},
    [OP_CONVOLUTION] = {convolution},
    [OP_DOT] = {dot},
    [OP_DYNAMIC_SLICE] = {unchanged, LINK_SLICING},
    [OP_DYNAMIC_UPDATE_SLICE] = {update_slice, LINK_SLICING},
    [OP_EIGH] = {matrices},
    [OP_FFT] = {unchanged},
    [OP_GATHER] = {indexing},
    [OP_HOUSEHOLDER_PRODUCT] = {matrices},
    [OP_LU] = {matrices},
    [OP_MAP] = {aligned, LINK_ELEMENTWISE},
    [OP_PAD] = {aligned},
    [OP_QR] = {matrices},
    [OP_REDUCE] = {reduce},
    [OP_REDUCE_SCATTER] = {collective},
    [OP_REDUCE_WINDOW] = {aligned},
    [OP_RESHAPE] = {reshape, LINK_REARRANGING},
    [OP_REVERSE] = {aligned},
    [OP_SCATTER] = {indexing},
    [OP_SELECT_AND_SCATTER] = {aligned},
    [OP_SLICE] = {aligned},
    [OP_SORT] = {sort},
    [OP_TOP_K] = {unchanged},
    [OP_TRANSPOSE] = {transpose, LINK_REARRANGING},
    [OP_TRIANGULAR_SOLVE] = {matrices},
};

void factors_of_op(Arena *arena, const Op *op, Link *link) {
  Rule rule = op_is_elementwise(op->code) ? (Rule){aligned, LINK_ELEMENTWISE} : rules[op->code];
  link->kind = rule.kind;
  if (rule.tie) rule.tie(&(Draft){arena, op, link});
}

void factors_of_edge(Arena *arena, Link *link, int whole, Sharding manual) {
  const Draft draft = {arena, NULL, link};
  for (int d = 0; d < shape_of(&draft, 0).rank; d++) {
    begin_factor(&draft, LOCAL);
    for (int i = 0; i < link->member_count; i++) {
      add_part(&draft, i, d, i == whole && manual.counts ? manual.counts[d] : 1, 0);
    }
  }
}
