// Checks a program: its values and their scopes here, and each op by its row of ops.def.
#include "simulator/program/check.h"

#include "simulator/program/op_name.h"
#include "simulator/program/program.h"
#include "simulator/program/region_order.h"

// The words of the `operands` and `types` columns.
enum {
  ANY = -1,
  CLASS_LOGICAL = CLASS_PRED | CLASS_INTEGER,
  CLASS_VALUE = CLASS_PRED | CLASS_NUMBER,
  CLASS_ALL = CLASS_VALUE | CLASS_TOKEN,
};

typedef struct Rule {
  int operand_count;
  unsigned classes;
  Status *(*check)(const Op *op);
} Rule;

static const Rule rules[OP_COUNT] = {
#define OP(code, stablehlo, hlo, attributes, operands, types, check, ...) \
  [OP_##code] = {operands, CLASS_##types, check_##check},
#include "simulator/program/ops.def"
#undef OP
};

// The values of a region that have been defined so far, by index.
typedef struct Scope {
  const struct Scope *outer;
  const Region *region;
  const Value **defined;
} Scope;

static Status *define(const Scope *scope, const Op *op, const Value *value) {
  TRY(shape_check(value->shape));
  REQUIRE(value->shape.type != TYPE_TOKEN || value->shape.rank == 0, "a token has dimensions");
  REQUIRE(value->op == op && value->region == scope->region && value->index >= 0 &&
              value->index < scope->region->value_count && !scope->defined[value->index],
          "a value is defined twice, or in the wrong place");
  scope->defined[value->index] = value;
  return NULL;
}

static bool is_visible(const Scope *scope, const Value *value) {
  while (scope && value && scope->region != value->region) {
    scope = scope->outer;
  }
  return scope && value && value->index >= 0 && value->index < scope->region->value_count &&
         scope->defined[value->index] == value;
}

static Status *expect_visible(const Scope *scope, const char *what, Value *const *values,
                              int count) {
  for (int i = 0; i < count; i++) {
    REQUIRE(is_visible(scope, values[i]), "%s %d is not defined before it is used", what, i);
  }
  return NULL;
}

static bool has_token(Value *const *values, int count) {
  for (int i = 0; i < count; i++) {
    if (values[i]->shape.type == TYPE_TOKEN) return true;
  }
  return false;
}

static Status *apply_rule(const Op *op) {
  const Rule *rule = &rules[op->code];
  if (rule->operand_count != ANY) {
    TRY(expect_count("operands", op->operand_count, rule->operand_count));
  }
  if (op->operand_count > 0) {
    ElementType type = operand_shape(op, 0).type;
    REQUIRE(type_is(type, rule->classes), "it is not defined for %s", type_name(type));
  }
  if (!(rule->classes & CLASS_TOKEN) && op->code != OP_SEND_TO_HOST) {
    REQUIRE(
        !has_token(op->operands, op->operand_count) && !has_token(op->results, op->result_count),
        "it is not defined for tokens");
  }
  return rule->check(op);
}

// "f32[2], s32[]", cut short if it is long.
static const char *list_shapes(Arena *scratch, Value *const *values, int count) {
  enum { MOST_SHOWN = 6 };
  const char *text = "";
  for (int i = 0; i < count && i <= MOST_SHOWN; i++) {
    text = arena_printf(scratch, "%s%s%s", text, i ? ", " : "",
                        i < MOST_SHOWN ? SHAPE_TEXT(values[i]->shape) : "...");
  }
  return text;
}

static void release_status(void *status) {
  status_free(status);
}

// Defines the op's results, and holds it to its rule.
static Status *check_op(Arena *scratch, const Scope *scope, const Op *op) {
  for (int i = 0; i < op->result_count; i++) {
    TRY(define(scope, op, op->results[i]));
  }
  Status *status = apply_rule(op);
  if (!status) return NULL;
  // The arena may leave by a jump, so it owns the cause while the shapes are written out.
  arena_defer(scratch, release_status, status);
  const char *operands = list_shapes(scratch, op->operands, op->operand_count);
  const char *results = list_shapes(scratch, op->results, op->result_count);
  return status_new(status_code(status), "%s, in (%s) -> (%s)", status_message(status), operands,
                    results);
}

static Status *check_region(Arena *scratch, const Scope *outer, const Region *region) {
  Scope scope = {outer, region, ARENA_ARRAY(scratch, const Value *, region->value_count)};
  for (int i = 0; i < region->parameter_count; i++) {
    TRY(status_wrap(define(&scope, NULL, region->parameters[i]), "parameter %d", i));
    REQUIRE(region->parameters[i]->index == i, "parameter %d is defined after an op", i);
  }
  for (int i = 0; i < region->op_count; i++) {
    const Op *op = region->ops[i];
    TRY(op_blame(op, expect_visible(&scope, "operand", op->operands, op->operand_count)));
    for (int j = 0; j < op->region_count; j++) {
      if (op->regions[j]->parent) TRY(check_region(scratch, &scope, op->regions[j]));
    }
    TRY(op_blame(op, check_op(scratch, &scope, op)));
  }
  return expect_visible(&scope, "region result", region->results, region->result_count);
}

static Status *check_aliases(Arena *scratch, const Program *program) {
  const Region *main = program->main;
  bool *taken = ARENA_ARRAY(scratch, bool, main->result_count);
  for (int i = 0; i < main->parameter_count; i++) {
    int index = program->parameters[i].aliased_result;
    if (index == -1) continue;
    REQUIRE(index >= 0 && index < main->result_count,
            "parameter %d is aliased to result %d, which does not exist", i, index);
    REQUIRE(!taken[index], "result %d is aliased to two parameters", index);
    taken[index] = true;
    Shape parameter = main->parameters[i]->shape;
    Shape result = main->results[index]->shape;
    REQUIRE(shape_bytes(parameter) == shape_bytes(result),
            "parameter %d, %s, is aliased to result %d, %s, which has another size", i,
            SHAPE_TEXT(parameter), index, SHAPE_TEXT(result));
  }
  return NULL;
}

static Status *check_devices(const Program *program, const RegionOrder *order) {
  const Region *main = program->main;
  for (int i = 0; i < main->parameter_count; i++) {
    TRY(status_wrap(sharding_check(program->parameters[i].sharding, main->parameters[i]->shape,
                                   program->partition_count),
                    "parameter %d", i));
  }
  for (int i = 0; i < main->result_count; i++) {
    TRY(status_wrap(sharding_check(program->results[i].sharding, main->results[i]->shape,
                                   program->partition_count),
                    "result %d", i));
  }
  for (int i = 0; i < order->count; i++) {
    for (int j = 0; j < order->at[i]->op_count; j++) {
      const Op *op = order->at[i]->ops[j];
      if (op->code != OP_MANUAL) continue;
      TRY(op_blame(op, expect_count("devices", op->attributes.manual.device_count,
                                    program->partition_count)));
    }
  }
  return NULL;
}

static Status *check_functions(Arena *scratch, const RegionOrder *order, void *program) {
  for (int i = 0; i < order->count; i++) {
    if (!order->at[i]->parent) TRY(check_region(scratch, NULL, order->at[i]));
  }
  TRY(check_devices(program, order));
  return check_aliases(scratch, program);
}

Status *program_check(const Program *program) {
  REQUIRE(program->main && !program->main->parent, "there is no main function");
  return region_pass_run(program->main, check_functions, (Program *)program);
}
