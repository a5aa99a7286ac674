// Walks regions, and picks the rule for each op.
#include "simulator/program/mlir/lower.h"

#include <string.h>

#include "simulator/program/expand.h"
#include "simulator/program/mlir/location.h"
#include "simulator/program/op_name.h"

// The ops that do not map onto a row of ops.def by name alone.
static const Rule special_rules[] = {
    {{"async_done"}, OP_IDENTITY, lower_alias},
    {{"async_start"}, OP_CALL, lower_plain},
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
    {{"sdy.reshard"}, OP_IDENTITY, lower_constraint},
    {{"sdy.sharding_constraint"}, OP_IDENTITY, lower_constraint},
    {{"sdy.sharding_group"}, OP_IDENTITY, lower_sharding_group},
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

void lower_op_regions(Site *site, Op *op) {
  for (int i = 0; i < site->source->region_count; i++) {
    op_add_region(site->arena, op, lower_region(site, &site->source->regions[i], site->region));
  }
}

void lower_plain(Site *site) {
  Op *op = site_emit(site, site->rule->code);
  lower_op_regions(site, op);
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
  lower_op_regions(site, op);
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

static uint64_t read_leeway(Site *site) {
  MlirFile *file = site->file;
  MlirAttribute *terms[] = {
      site_attribute(site, "result_accuracy"),
      site_attribute(site, "is_stable"),
      mlir_lookup(file, site_attribute(site, "mhlo.backend_config"), "recall_target"),
      mlir_lookup(file, site_attribute(site, "mhlo.frontend_attributes"), "_xla_compute_type"),
  };
  Digest digest = {0};
  for (size_t i = 0; i < COUNT_OF(terms); i++) {
    if (terms[i]) digest_add_attribute(file, &digest, terms[i]);
  }
  return digest.low;
}

Region *lower_region(Site *site, const MlirRegion *source, const Region *parent) {
  Lowering *lowering = site->lowering;
  if (source->op_count == 0) INVALID(site, "a region is empty");
  if (lowering->depth++ > REGION_MAX_DEPTH) {
    INVALID(site, "regions and calls nest more than %d deep", REGION_MAX_DEPTH);
  }
  Region *region = region_new(site->arena, parent);
  site_add_parameters(site, source, region);
  for (int i = 0; i < source->op_count; i++) {
    Site inner = lower_enter(lowering, &source->ops[i], region);
    int first = region->op_count;
    (i + 1 < source->op_count ? inner.rule->lower : lower_return)(&inner);
    if (region->op_count == first) continue;
    region_grant_leeway(region, first, read_leeway(&inner));
    if (site_partition_count(site) > 1) lower_op_shardings(&inner);
  }
  lowering->depth--;
  site_take_blame(site);
  return region;
}
