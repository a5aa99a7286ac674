// Random programs that invite every rewrite and fast path of the planner, against a plain
// evaluation.
//
// TPURR_PROGRAMS sets how many there are.
#include <stdlib.h>
#include <string.h>

#include "tests/simulator/phrases.h"
#include "tests/simulator/plan/evaluate.h"
#include "tests/support/random.h"

enum { RANK = 3, PORTS = 3, MAX_VALUES = 48, MAX_DEPTH = 2 };

// Every value in the pool has the one shape, so that any two can meet.
typedef struct Writer {
  Random *random;
  Shape shape;
  Region *region;
  Value *pool[MAX_VALUES];
  int count;
  int depth;
} Writer;

typedef Value *Phrase(Writer *writer);

static void write_phrases(Writer *writer, int count);

static int below(Writer *writer, int64_t limit) {
  return (int)random_between(writer->random, 0, limit - 1);
}

static Value *pick(Writer *writer) {
  return writer->pool[below(writer, 2) ? writer->count - 1 : below(writer, writer->count)];
}

static Value *with_constant(Writer *writer, Value *x) {
  static const OpCode codes[] = {OP_ADD, OP_MULTIPLY, OP_XOR, OP_DIVIDE, OP_REMAINDER};
  static const int32_t constants[] = {0, 1, 3, 4, -7, 1000003};
  return binary(writer->region, codes[below(writer, COUNT_OF(codes))], x,
                splat(writer->region, x->shape, constants[below(writer, COUNT_OF(constants))]));
}

static Value *mix(Writer *writer, Value *a, Value *b) {
  static const OpCode codes[] = {OP_ADD, OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_XOR, OP_MAXIMUM};
  return binary(writer->region, codes[below(writer, COUNT_OF(codes))], a, b);
}

static Value *arithmetic(Writer *writer) {
  return below(writer, 3) ? mix(writer, pick(writer), pick(writer))
                          : with_constant(writer, pick(writer));
}

static Value *selection(Writer *writer) {
  Value *condition = less(writer->region, pick(writer), pick(writer));
  return build(writer->region, OP_SELECT, writer->shape,
               VALUES(condition, pick(writer), pick(writer)), NO_ATTRIBUTES);
}

// The op of an earlier value once more, sometimes with a barrier before it.
static Value *repetition(Writer *writer) {
  const Op *op = pick(writer)->op;
  if (!op || op->region_count > 0 || op->operand_count != 2) return arithmetic(writer);
  Value *first = op->operands[0];
  if (!below(writer, 4)) first = along(writer->region, OP_IDENTITY, first->shape, first, INTS());
  return build(writer->region, op->code, writer->shape, VALUES(first, op->operands[1]),
               op->attributes);
}

// A scalar from -2 to 2.
static Value *small_scalar(Writer *writer) {
  Slice corner = {INTS(0, 0, 0), INTS(1, 1, 1), INTS(1, 1, 1)};
  Value *x = build(writer->region, OP_SLICE, SHAPE(TYPE_S32, 1, 1, 1), VALUES(pick(writer)),
                   (OpAttributes){.slice = corner});
  x = along(writer->region, OP_RESHAPE, SHAPE(TYPE_S32), x, INTS());
  return binary(writer->region, OP_REMAINDER, x, splat(writer->region, x->shape, 3));
}

// Reduces the dimensions that have a bit in `mask`, and lists the others in `kept`.
static Value *reduce_some(Writer *writer, Value *x, unsigned mask, Ints *kept) {
  int64_t axes[2][RANK], dims[RANK];
  int counts[2] = {0};
  for (int i = 0; i < RANK; i++) {
    unsigned reduced = mask >> i & 1;
    if (!reduced) dims[counts[0]] = x->shape.dims[i];
    axes[reduced][counts[reduced]++] = i;
  }
  *kept = ints_from(axes[0], counts[0]);
  Value *initial = below(writer, 4) ? integer(writer->region, 5) : small_scalar(writer);
  return reduce(writer->region, build_combiner(below(writer, 4) ? OP_ADD : OP_XOR, TYPE_S32),
                shape_from(TYPE_S32, ints_from(dims, counts[0])), x, initial,
                ints_from(axes[1], counts[1]));
}

static Value *normalisation(Writer *writer) {
  static const unsigned masks[] = {4, 4, 4, 4, 6, 3, 3, 1, 2, 5, 7};
  Ints kept;
  Value *totals = reduce_some(writer, pick(writer), masks[below(writer, COUNT_OF(masks))], &kept);
  if (below(writer, 2)) totals = with_constant(writer, totals);
  Value *spread = along(writer->region, OP_BROADCAST, writer->shape, totals, kept);
  if (!below(writer, 3)) spread = with_constant(writer, spread);
  return mix(writer, pick(writer), spread);
}

static Value *in_another_shape(Writer *writer) {
  const int64_t *dims = writer->shape.dims;
  const Shape shapes[] = {SHAPE(TYPE_S32, dims[2], dims[0], dims[1]),
                          SHAPE(TYPE_S32, dims[0] * dims[1], 1, dims[2])};
  Shape shape = shapes[below(writer, 2)];
  Value *x = mix(writer, along(writer->region, OP_RESHAPE, shape, pick(writer), INTS()),
                 along(writer->region, OP_RESHAPE, shape, pick(writer), INTS()));
  if (below(writer, 2)) {
    Ints kept;
    Value *totals = reduce_some(writer, x, 1 + below(writer, 7), &kept);
    x = along(writer->region, OP_BROADCAST, shape, totals, kept);
  }
  return along(writer->region, OP_RESHAPE, writer->shape, x, INTS());
}

static Value *transposition(Writer *writer) {
  const int64_t *dims = writer->shape.dims;
  Shape shape = SHAPE(TYPE_S32, dims[0], dims[2], dims[1]);
  Value *x = with_constant(writer,
                           along(writer->region, OP_TRANSPOSE, shape, pick(writer), INTS(0, 2, 1)));
  if (below(writer, 2)) return along(writer->region, OP_RESHAPE, writer->shape, x, INTS());
  return along(writer->region, OP_TRANSPOSE, writer->shape, x, INTS(0, 2, 1));
}

// Each element's position, from iotas; or nearly that.
static Value *counter(Writer *writer) {
  Shape shape = writer->shape;
  Value *sum = splat(writer->region, shape, 0);
  for (int i = 0; i < RANK; i++) {
    Value *iota = build(writer->region, OP_IOTA, shape, NULL, (OpAttributes){.dimension = i});
    Value *radix = splat(writer->region, shape, (int32_t)shape.dims[i] + !below(writer, 8));
    sum = binary(writer->region, OP_ADD, binary(writer->region, OP_MULTIPLY, sum, radix), iota);
  }
  if (below(writer, 4)) return sum;
  return binary(writer->region, OP_SHIFT_RIGHT_LOGICAL, sum,
                splat(writer->region, shape, below(writer, 2) ? 31 : 3));
}

static Value *update(Writer *writer) {
  int64_t dims[RANK];
  int partial = below(writer, RANK);
  for (int i = 0; i < RANK; i++) {
    int64_t whole = writer->shape.dims[i];
    dims[i] = i == partial || !below(writer, 8) ? 1 + below(writer, whole)
              : i < partial                     ? 1
                                                : whole;
  }
  Value *a = small_scalar(writer), *b = small_scalar(writer);
  Value *block =
      build(writer->region, OP_DYNAMIC_SLICE, shape_from(TYPE_S32, ints_from(dims, RANK)),
            VALUES(pick(writer), a, b, a), NO_ATTRIBUTES);
  return build(writer->region, OP_DYNAMIC_UPDATE_SLICE, writer->shape,
               VALUES(pick(writer), with_constant(writer, block), b, a, b), NO_ATTRIBUTES);
}

static Value *across_a_seam(Writer *writer) {
  int axis = below(writer, RANK);
  int64_t dims[RANK], starts[RANK] = {0}, limits[RANK];
  for (int i = 0; i < RANK; i++) {
    dims[i] = limits[i] = writer->shape.dims[i];
  }
  dims[axis] *= 2;
  limits[axis] += ++starts[axis];
  Value *both = build(writer->region, OP_CONCATENATE, shape_from(TYPE_S32, ints_from(dims, RANK)),
                      VALUES(pick(writer), pick(writer)), (OpAttributes){.dimension = axis});
  Slice slice = {ints_from(starts, RANK), ints_from(limits, RANK), INTS(1, 1, 1)};
  return build(writer->region, OP_SLICE, writer->shape, VALUES(with_constant(writer, both)),
               (OpAttributes){.slice = slice});
}

static Writer nested(const Writer *outer) {
  Writer inner = *outer;
  inner.region = region_new(test_arena(), outer->region);
  inner.depth++;
  return inner;
}

static Value *loop(Writer *writer) {
  if (writer->depth == MAX_DEPTH) return arithmetic(writer);
  Shape scalar = SHAPE(TYPE_S32);
  Op *op =
      build_op(writer->region, OP_WHILE,
               VALUES(splat(writer->region, scalar, 0), pick(writer), pick(writer)), NO_ATTRIBUTES);
  Writer test = nested(writer), body = nested(writer);
  for (int i = 0; i < op->operand_count; i++) {
    build_parameter(test.region, op->operands[i]->shape);
    Value *carried = build_parameter(body.region, op->operands[i]->shape);
    if (i > 0) body.pool[body.count++] = carried;
    build_result(writer->region, op, op->operands[i]->shape);
  }
  Value *limit = splat(test.region, scalar, below(writer, 4));
  build_return(test.region, VALUES(less(test.region, test.region->parameters[0], limit)));
  write_phrases(&body, 3);
  Value *turn = next_count(body.region);
  op_add_region(test_arena(), op, test.region);
  op_add_region(test_arena(), op,
                build_return(body.region, VALUES(turn, pick(&body), pick(&body))));
  return mix(writer, op->results[1], op->results[2]);
}

static Value *choice(Writer *writer) {
  if (writer->depth == MAX_DEPTH) return arithmetic(writer);
  Value *index = small_scalar(writer);
  if (below(writer, 2)) index = less(writer->region, index, small_scalar(writer));
  Op *op = build_op(writer->region, OP_CASE, VALUES(index), NO_ATTRIBUTES);
  for (int i = 0; i < 2; i++) {
    Writer branch = nested(writer);
    write_phrases(&branch, 2);
    op_add_region(test_arena(), op, build_return(branch.region, VALUES(pick(&branch))));
  }
  return build_result(writer->region, op, writer->shape);
}

static void write_phrases(Writer *writer, int count) {
  static Phrase *const phrases[] = {
      arithmetic,    arithmetic,    arithmetic,       arithmetic,    selection, repetition,
      normalisation, normalisation, normalisation,    normalisation, counter,   update,
      transposition, across_a_seam, in_another_shape, loop,          choice};
  for (int i = 0; i < count; i++) {
    Value *value = phrases[below(writer, COUNT_OF(phrases))](writer);
    writer->pool[writer->count++] = value;
  }
}

static void check_program(uint64_t seed, Shape shape, Pool *pool) {
  Writer writer = {&(Random){seed}, shape, build_function()};
  size_t bytes = shape_bytes(shape);
  int32_t *arguments[PORTS], *results[PORTS];
  for (int i = 0; i < PORTS; i++) {
    writer.pool[writer.count++] = build_parameter(writer.region, shape);
    arguments[i] = arena_alloc(test_arena(), bytes, 1);
    for (int64_t j = 0; j < shape_elements(shape); j++) {
      arguments[i][j] = (int32_t)random_bits(writer.random);
    }
  }
  write_phrases(&writer, 10);
  Value *last = writer.pool[writer.count - 1];
  Program *program =
      build_program(build_return(writer.region, VALUES(pick(&writer), last, arithmetic(&writer))));
  const int32_t *expected[PORTS];
  evaluate(program->main, (const int32_t *const *)arguments, expected);
  for (int i = 0; i < PORTS; i++) {
    results[i] = arena_copy(test_arena(), arguments[i], bytes, 1);
    if (below(&writer, 2)) program->parameters[i] = (Port){.donated = true, .aliased_result = i};
  }
  Plan *plan = NULL;
  ASSERT_OK(program_check(program));
  ASSERT_OK(plan_create(program, (PlanOptions){.replica_count = 1}, &plan));
  ASSERT_OK(
      plan_run(plan, &(PlanRun){(const void *const *)arguments, (void *const *)results, pool}));
  for (int i = 0; i < PORTS; i++) {
    if (memcmp(results[i], expected[i], bytes) != 0) cr_assert_fail("seed %lu, result %d", seed, i);
  }
  plan_free(plan);
}

Test(differential, planned_programs_compute_what_they_say, .timeout = 120) {
  // Every third is large enough for bands and threads.
  static const int64_t small[][RANK] = {{1, 1, 1}, {1, 1, 3},  {2, 1, 1}, {1, 2, 2},
                                        {3, 2, 5}, {1, 4, 16}, {4, 5, 64}};
  static const int64_t large[][RANK] = {{4, 36, 128}, {31, 3, 200}, {2, 11, 768}, {70, 40, 6},
                                        {1, 9, 2100}, {5, 130, 64}, {16, 32, 32}};
  const char *wanted = getenv("TPURR_PROGRAMS");
  Pool *pool = NULL;
  ASSERT_OK(pool_create(3, &pool));
  for (uint64_t seed = 0; seed < (wanted ? strtoul(wanted, NULL, 10) : 150); seed++) {
    const int64_t *dims = seed % 3 ? small[seed % COUNT_OF(small)] : large[seed % COUNT_OF(large)];
    check_program(seed, (Shape){TYPE_S32, RANK, dims}, pool);
  }
  pool_destroy(pool);
}
