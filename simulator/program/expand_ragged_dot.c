// A ragged dot as a dense one, of a masked copy of the left operand for each group.
#include "simulator/program/check.h"
#include "simulator/program/expanders.h"

static Ints listed(const Dims *dims) {
  return (Ints){dims->at, dims->rank};
}

// 0, 1, ... plus `first`.
static Dims count_from(int first, int count) {
  Dims dims = {.rank = count};
  for (int i = 0; i < count; i++) {
    dims.at[i] = first + i;
  }
  return dims;
}

// Where each group ends: the running sum of `sizes` along its last dimension.
static Value *emit_ends(const Emitter *emitter, Value *sizes) {
  int last = sizes->shape.rank - 1;
  Dims square = dims_of(sizes->shape);
  square.at[square.rank++] = square.at[last];
  Shape shape = dims_shape(TYPE_S32, &square);
  Dims in_place = count_from(0, last + 1);
  Value *terms = emit_broadcast(emitter, sizes, shape, listed(&in_place));
  Value *term = emit_iota(emitter, shape, last);
  Value *counts = emit_compare(emitter, term, DIRECTION_LE, emit_iota(emitter, shape, last + 1));
  terms = emit_select(emitter, counts, terms, emit_splat(emitter, shape, 0));
  return emit_sum(emitter, terms, (Ints){(int64_t[]){last}, 1});
}

// Where the dimensions of the group sizes are in [group, lhs...]. Sizes of more than one dimension
// vary with the batch, and with the dimensions of the ragged one's kind that come before it.
static Dims place_sizes(const Dot *dot, int64_t ragged, int rank) {
  Dims places = {0};
  for (int i = 0; rank > 1 && i < dot->lhs_batch.count; i++) {
    places.at[places.rank++] = dot->lhs_batch.at[i] + 1;
  }
  bool contracts = ints_contain(dot->lhs_contracting, ragged);
  for (int i = 0; rank > 1 && contracts && dot->lhs_contracting.at[i] != ragged; i++) {
    places.at[places.rank++] = dot->lhs_contracting.at[i] + 1;
  }
  for (int i = 0; rank > 1 && !contracts && i < ragged; i++) {
    if (ints_contain(dot->lhs_batch, i) || ints_contain(dot->lhs_contracting, i)) continue;
    places.at[places.rank++] = i + 1;
  }
  places.at[places.rank++] = 0;
  return places;
}

// [group, lhs...], with zeros outside each group's part of the ragged dimension.
static Value *emit_masked(const Expanding *expanding, int64_t ragged) {
  const Emitter *emitter = &expanding->emitter;
  Value *lhs = expanding->op->operands[0];
  Value *sizes = emit_convert(emitter, expanding->op->operands[2], TYPE_S32);
  Dims dims = {.at = {sizes->shape.dims[sizes->shape.rank - 1]}, .rank = 1};
  dims_append_others(&dims, lhs->shape, 0);
  Shape shape = dims_shape(TYPE_S32, &dims);
  Dims places = place_sizes(&expanding->settings.dot, ragged, sizes->shape.rank);

  Value *ends = emit_ends(emitter, sizes);
  Value *starts = emit_binary(emitter, OP_SUBTRACT, ends, sizes);
  Value *at = emit_iota(emitter, shape, ragged + 1);
  Value *begun = emit_compare(emitter, at, DIRECTION_GE,
                              emit_broadcast(emitter, starts, shape, listed(&places)));
  Value *open = emit_compare(emitter, at, DIRECTION_LT,
                             emit_broadcast(emitter, ends, shape, listed(&places)));
  Value *inside = emit_binary(emitter, OP_AND, begun, open);
  Dims shifted = count_from(1, lhs->shape.rank);
  Value *copies = emit_broadcast(emitter, lhs, shape, listed(&shifted));
  return emit_select(emitter, inside, copies, emit_splat(emitter, copies->shape, 0));
}

// `list` plus `shift`, and then `more`.
static Ints extend(const Emitter *emitter, Ints list, int shift, Ints more) {
  int64_t *items = ARENA_ARRAY(emitter->arena, int64_t, list.count + more.count);
  for (int i = 0; i < list.count + more.count; i++) {
    items[i] = i < list.count ? list.at[i] + shift : more.at[i - list.count];
  }
  return (Ints){items, list.count + more.count};
}

// The product has the batch dimensions first, but the result has the groups before them.
static Value *emit_groups_first(const Emitter *emitter, Value *masked, Value *rhs, Dot dot,
                                Shape result) {
  int batch_count = dot.lhs_batch.count;
  Dims product = dims_of(result);
  Dims order = count_from(0, result.rank);
  for (int i = 0; i <= batch_count; i++) {
    order.at[i] = i ? i - 1 : batch_count;
    product.at[order.at[i]] = result.dims[i];
  }
  Value *value = emit(emitter, OP_DOT, dims_shape(result.type, &product),
                      (Value *[]){masked, rhs, NULL}, (OpAttributes){.dot = dot});
  return emit(emitter, OP_TRANSPOSE, result, (Value *[]){value, NULL},
              (OpAttributes){.dimensions = emit_ints(emitter, order.at, order.rank)});
}

static Status *check_ragged_dimensions(const Op *op, const Expansion *settings) {
  int rank = operand_shape(op, 0).rank;
  DimensionSet taken = 0;
  TRY(claim_dimensions("batching dimensions", settings->dot.lhs_batch, rank, &taken));
  TRY(claim_dimensions("contracting dimensions", settings->dot.lhs_contracting, rank, &taken));
  TRY(expect_count("ragged dimensions", settings->lhs_ragged.count, 1));
  TRY(expect_dimension("ragged dimension", settings->lhs_ragged.at[0], rank));
  TRY(expect_count("group dimensions", settings->rhs_group.count,
                   !set_has(taken, settings->lhs_ragged.at[0])));
  Shape sizes = operand_shape(op, 2);
  REQUIRE(type_is(sizes.type, CLASS_INTEGER) && sizes.rank >= 1 && sizes.rank < SHAPE_MAX_RANK,
          "%s cannot hold the sizes of groups", SHAPE_TEXT(sizes));
  return NULL;
}

Status *expand_ragged_dot(const Expanding *expanding) {
  const Emitter *emitter = &expanding->emitter;
  const Expansion *settings = &expanding->settings;
  const Op *op = expanding->op;
  TRY(check_ragged_dimensions(op, settings));
  int64_t ragged = settings->lhs_ragged.at[0];
  Dot dot = settings->dot;
  Value *lhs = op->operands[0];
  Value *rhs = op->operands[1];
  Shape result = result_shape(op, 0);
  bool contracts = ints_contain(dot.lhs_contracting, ragged);
  // Groups of batches are only a hint. Other groups are summed over, or else kept apart.
  if (!ints_contain(dot.lhs_batch, ragged)) {
    lhs = emit_masked(expanding, ragged);
    dot.lhs_batch = extend(emitter, dot.lhs_batch, 1, (Ints){0});
    dot.lhs_contracting =
        extend(emitter, dot.lhs_contracting, 1, (Ints){(int64_t[]){0}, !contracts});
    dot.rhs_contracting = extend(emitter, dot.rhs_contracting, 0, settings->rhs_group);
  }
  REQUIRE(!contracts || result.rank > dot.lhs_batch.count,
          "the result has no dimension for groups");
  expanding->results[0] = contracts ? emit_groups_first(emitter, lhs, rhs, dot, result)
                                    : emit(emitter, OP_DOT, result, (Value *[]){lhs, rhs, NULL},
                                           (OpAttributes){.dot = dot});
  return NULL;
}
