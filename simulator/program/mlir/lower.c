// Walks regions, picks the rule for each op, and keeps track of values.
#include "simulator/program/mlir/lower.h"

#include <string.h>

#include "simulator/program/expand.h"
#include "simulator/program/mlir/location.h"
#include "simulator/program/op_name.h"

// The most arrays that one op may take or give, once tuples are flattened.
enum { OP_MAX_LEAVES = 1 << 20 };

// The ops that do not map onto a row of ops.def by name alone.
static const Rule special_rules[] = {
    {{"bitcast_convert"}, OP_BITCAST, lower_bitcast},
    {{"broadcast"}, OP_BROADCAST, lower_broadcast},
    {{"builtin.unrealized_conversion_cast"}, OP_IDENTITY, lower_alias},
    {{"call"}, OP_CALL, lower_call},
    {{"composite"}, OP_CALL, lower_composite},
    {{"create_token"}, OP_AFTER_ALL, lower_plain},
    {{"cross-replica-sum"}, OP_ALL_REDUCE, lower_cross_replica_sum},
    {{"custom_call"}, OP_CUSTOM_CALL, lower_custom_call},
    {{"dot"}, OP_DOT, lower_dot},
    {{"dynamic_broadcast_in_dim"}, OP_BROADCAST, lower_without_shape_operand},
    {{"dynamic_conv"}, OP_CONVOLUTION, lower_dynamic_convolution},
    {{"dynamic_gather"}, OP_GATHER, lower_dynamic_gather},
    {{"dynamic_iota"}, OP_IOTA, lower_without_shape_operand},
    {{"dynamic_pad"}, OP_PAD, lower_dynamic_pad},
    {{"dynamic_reshape"}, OP_RESHAPE, lower_without_shape_operand},
    {{"dynamic_slice"}, OP_DYNAMIC_SLICE, lower_dynamic_slice},
    {{"einsum"}, OP_DOT, lower_einsum},
    {{"get_tuple_element"}, OP_IDENTITY, lower_get_tuple_element},
    {{"if"}, OP_CASE, lower_plain},
    {{"real_dynamic_slice"}, OP_DYNAMIC_SLICE, lower_real_dynamic_slice},
    {{"recv"}, OP_RECEIVE_FROM_HOST, lower_receive},
    {{"rng"}, OP_RNG, lower_without_shape_operand},
    {{"sdy.data_flow_edge"}, OP_IDENTITY, lower_alias},
    {{"sdy.manual_computation"}, OP_CALL, lower_manual_computation},
    {{"sdy.named_computation"}, OP_CALL, lower_plain},
    {{"sdy.propagation_barrier"}, OP_IDENTITY, lower_alias},
    {{"sdy.reshard"}, OP_IDENTITY, lower_alias},
    {{"sdy.sharding_constraint"}, OP_IDENTITY, lower_alias},
    {{"sdy.sharding_group"}, OP_IDENTITY, lower_hint},
    {{"send"}, OP_SEND_TO_HOST, lower_send},
    {{"torch_index_select"}, OP_GATHER, lower_torch_index_select},
    {{"tuple"}, OP_IDENTITY, lower_alias},
    {{"unary_einsum"}, OP_TRANSPOSE, lower_einsum},
};

static Rule rule_new(MlirFile *file, const MlirOpName *name) {
  OpSchema schema = property_schema(file, name);
  for (size_t i = 0; i < COUNT_OF(special_rules); i++) {
    const Rule *rule = &special_rules[i];
    if (strcmp(rule->schema.name, schema.name) == 0) return (Rule){schema, rule->code, rule->lower};
  }
  OpCode code = op_from_stablehlo_name(schema.name);
  return (Rule){schema, code, code == OP_UNKNOWN ? lower_unknown : lower_plain};
}

void site_take_blame(const Site *site) {
  site->lowering->blamed_name = site->rule->schema.name;
  site->lowering->blamed_location = site->location;
}

Status *lower_blame(const Lowering *lowering, Status *status) {
  if (!lowering->blamed_name) return status;
  Op op = {.code = OP_UNKNOWN,
           .location = lowering->blamed_location,
           .attributes.opaque.name = lowering->blamed_name};
  return op_blame(&op, status);
}

Site lower_enter(Lowering *lowering, const MlirOp *source, Region *region) {
  MlirFile *file = lowering->file;
  Rule *rule = &lowering->rules[source->name];
  if (!rule->lower) *rule = rule_new(file, &file->op_names[source->name]);
  Site site = {.lowering = lowering,
               .file = file,
               .arena = lowering->arena,
               .source = source,
               .rule = rule,
               .region = region,
               .location = mlir_location(file, source->location)};
  site_take_blame(&site);
  return site;
}

const MlirType *site_type(Site *site, const MlirValue *value) {
  const MlirType *type = mlir_type(site->file, value->type);
  if (type->problem) {
    scratch_refuse(&site->file->scratch, status_new(STATUS_UNIMPLEMENTED, "%s", type->problem));
  }
  return type;
}

static int add_leaves(Site *site, int count, const MlirValue *value) {
  count += site_type(site, value)->leaf_count;
  if (count > OP_MAX_LEAVES) INVALID(site, "it has more than %d arrays", OP_MAX_LEAVES);
  return count;
}

static Shape *flatten_type(const MlirType *type, Shape *shapes) {
  if (type->kind == MLIR_TYPE_ARRAY) *shapes++ = type->shape;
  for (int i = 0; i < type->item_count; i++) {
    if (type->items[i]->leaf_count) shapes = flatten_type(type->items[i], shapes);
  }
  return shapes;
}

static Shape *shapes_of(Site *site, const MlirValue *values, int value_count, int *count) {
  *count = 0;
  for (int i = 0; i < value_count; i++) {
    *count = add_leaves(site, *count, &values[i]);
  }
  Shape *shapes = ARENA_ARRAY(&site->file->scratch.arena, Shape, *count);
  Shape *next = shapes;
  for (int i = 0; i < value_count; i++) {
    next = flatten_type(site_type(site, &values[i]), next);
  }
  return shapes;
}

// Shares `leaves` out among `values`, whose types have as many.
static void bind(Site *site, MlirValue *values, int value_count, Value **leaves) {
  static Value *no_leaves[1];
  if (!leaves) leaves = no_leaves;
  for (int i = 0; i < value_count; i++) {
    values[i].leaves = leaves;
    leaves += site_type(site, &values[i])->leaf_count;
  }
}

static Value **leaves_of(Site *site, const MlirValue *value) {
  if (!value->leaves) INVALID(site, "an operand is used before it is defined");
  return value->leaves;
}

Value **site_operands(Site *site, int *count) {
  const MlirOp *source = site->source;
  *count = 0;
  for (int i = 0; i < source->operand_count; i++) {
    *count = add_leaves(site, *count, source->operands[i]);
  }
  Value **operands = ARENA_ARRAY(&site->file->scratch.arena, Value *, *count);
  Value **next = operands;
  for (int i = 0; i < source->operand_count; i++) {
    size_t size = site_type(site, source->operands[i])->leaf_count * sizeof *next;
    next = mempcpy(next, leaves_of(site, source->operands[i]), size);
  }
  return operands;
}

Value *site_operand(Site *site, int index) {
  const MlirOp *source = site->source;
  if (index >= source->operand_count ||
      site_type(site, source->operands[index])->kind != MLIR_TYPE_ARRAY) {
    INVALID(site, "operand %d must be an array", index);
  }
  return leaves_of(site, source->operands[index])[0];
}

Shape site_result_shape(Site *site, int index) {
  const MlirOp *source = site->source;
  const MlirType *type =
      index < source->result_count ? site_type(site, &source->results[index]) : NULL;
  if (!type || type->kind != MLIR_TYPE_ARRAY) INVALID(site, "result %d must be an array", index);
  return type->shape;
}

Shape *site_result_shapes(Site *site, int *count) {
  return shapes_of(site, site->source->results, site->source->result_count, count);
}

void site_define(Site *site, Value **values, int count) {
  int declared = 0;
  const Shape *shapes = site_result_shapes(site, &declared);
  if (count != declared) INVALID(site, "it gives %d arrays, but declares %d", count, declared);
  for (int i = 0; i < count; i++) {
    if (!shape_equal(values[i]->shape, shapes[i])) {
      INVALID(site, "result %d is %s, but is declared as %s", i, SHAPE_TEXT(values[i]->shape),
              SHAPE_TEXT(shapes[i]));
    }
  }
  bind(site, site->source->results, site->source->result_count, values);
}

void site_define_one(Site *site, Value *value) {
  site_define(site, arena_copy(&site->file->scratch.arena, &value, 1, sizeof value), 1);
}

static Op *add_op(Site *site, OpCode code, Value *const *operands, int count) {
  Op *op = region_add_op(site->arena, site->region, code);
  op->location = site->location;
  for (int i = 0; i < count; i++) {
    op_add_operand(site->arena, op, operands[i]);
  }
  return op;
}

Op *site_step(Site *site, OpCode code, Value *const *operands, int count, Shape result) {
  Op *op = add_op(site, code, operands, count);
  op_add_result(site->arena, site->region, op, result);
  return op;
}

Op *site_emit(Site *site, OpCode code) {
  int count = 0;
  Value **operands = site_operands(site, &count);
  Op *op = add_op(site, code, operands, count);
  const Shape *shapes = site_result_shapes(site, &count);
  for (int i = 0; i < count; i++) {
    op_add_result(site->arena, site->region, op, shapes[i]);
  }
  // An expansion may reuse the op's own array.
  Value **results = arena_copy(&site->file->scratch.arena, op->results, count, sizeof *results);
  bind(site, site->source->results, site->source->result_count, results);
  return op;
}

void site_emit_regions(Site *site, Op *op) {
  for (int i = 0; i < site->source->region_count; i++) {
    op_add_region(site->arena, op, lower_region(site, &site->source->regions[i], site->region));
  }
}

MlirAttribute *site_attribute(Site *site, const char *name) {
  return property_find(site->file, site->source, site->rule->schema, name);
}

int64_t site_integer(Site *site, const char *name) {
  return mlir_integer(site->file, site_attribute(site, name), name);
}

Ints site_ints(Site *site, const char *name) {
  return mlir_ints(site->file, site_attribute(site, name), name);
}

Ints site_list(Site *site, const int64_t *at, int count) {
  return (Ints){arena_copy(site->arena, at, count, sizeof *at), count};
}

void site_make_opaque(Site *site, Op *op, OpCode code, const char *name) {
  MlirFile *file = site->file;
  const MlirOp *source = site->source;
  Dialect dialect = file->op_names[source->name].dialect;
  Digest *digest = ARENA_NEW(site->arena, Digest);
  if (dialect == DIALECT_SDY) *digest = site->lowering->meshes;
  Cursor properties = container_cursor(file, source->properties);
  if (dialect == DIALECT_VHLO || site->rule->code != OP_UNKNOWN) {
    // The functions that an op calls are its regions, whatever their names.
    const MlirAttribute *callees = site_attribute(site, "called_computations");
    while (properties.rest.size) {
      MlirAttribute *property = mlir_read_attribute(file, &properties);
      if (property == callees && callees->item_count) continue;
      digest_add_attribute(file, digest, property);
    }
  } else if (properties.rest.size) {
    digest_add_file(file, digest);
  }
  if (source->dictionary >= 0) {
    digest_add_attribute(file, digest, mlir_attribute(file, source->dictionary));
  }
  op->code = code;
  op->attributes = (OpAttributes){.opaque = {name, {(const uint8_t *)digest, sizeof *digest}}};
}

void lower_plain(Site *site) {
  Op *op = site_emit(site, site->rule->code);
  site_emit_regions(site, op);
  lower_attributes(site, op);
}

static Expansion read_expansion(Site *site) {
  Expansion settings = {0};
  const MlirAttribute *epsilon = site_attribute(site, "epsilon");
  if (epsilon && epsilon->kind == MLIR_FLOAT && epsilon->type->shape.type == TYPE_F32) {
    settings.epsilon = float_decode(TYPE_F32, (uint32_t)epsilon->numbers[0]);
  }
  const MlirAttribute *dimension = site_attribute(site, epsilon ? "feature_index" : "dimension");
  settings.dimension = dimension && dimension->kind == MLIR_INTEGER ? dimension->numbers[0] : -1;
  return settings;
}

void lower_unknown(Site *site) {
  Op *op = site_emit(site, OP_UNKNOWN);
  site_emit_regions(site, op);
  site_make_opaque(site, op, OP_UNKNOWN, site->rule->schema.name);
  site_check(site, op_expand(site->arena, site->region, op, read_expansion(site)));
}

static void lower_return(Site *site) {
  const char *name = site->rule->schema.name;
  if (strcmp(name, "return") != 0 && strcmp(name, "sdy.return") != 0) {
    INVALID(site, "it ends a region, but is not a return");
  }
  int count = 0;
  Value **results = site_operands(site, &count);
  for (int i = 0; i < count; i++) {
    region_add_result(site->arena, site->region, results[i]);
  }
}

Region *lower_region(Site *site, const MlirRegion *source, const Region *parent) {
  Lowering *lowering = site->lowering;
  if (source->op_count == 0) INVALID(site, "a region is empty");
  if (lowering->depth++ > REGION_MAX_DEPTH) {
    INVALID(site, "regions and calls nest more than %d deep", REGION_MAX_DEPTH);
  }
  Region *region = region_new(site->arena, parent);
  int count = 0;
  const Shape *shapes = shapes_of(site, source->arguments, source->argument_count, &count);
  for (int i = 0; i < count; i++) {
    region_add_parameter(site->arena, region, shapes[i]);
  }
  bind(site, source->arguments, source->argument_count, region->parameters);
  for (int i = 0; i < source->op_count; i++) {
    Site inner = lower_enter(lowering, &source->ops[i], region);
    (i + 1 < source->op_count ? inner.rule->lower : lower_return)(&inner);
  }
  lowering->depth--;
  site_take_blame(site);
  return region;
}
