// Lowers what surrounds the ops: the module, its functions and the signature of `main`.
#include <inttypes.h>
#include <string.h>

#include "simulator/program/mlir/lower.h"
#include "simulator/program/sharding/tiling.h"

typedef struct Function {
  const MlirOp *source;
  Region *region;  // NULL until it is lowered.
  bool started;
} Function;

static Region *lower_once(Site *caller, Function *function) {
  if (function->region) return function->region;
  if (function->started) INVALID(caller, "it calls a function from within that function");
  function->started = true;
  Site site = lower_enter(caller->lowering, function->source, NULL);
  if (site.source->region_count != 1) INVALID(&site, "it must have one body");
  function->region = lower_region(&site, &site.source->regions[0], NULL);
  site_take_blame(caller);
  return function->region;
}

Region *lower_function(Site *site, MlirAttribute *name) {
  Bytes key = mlir_expect(site->file, name, MLIR_STRING, "callee")->bytes;
  Function *function = map_get(site->lowering->functions, key.data, key.size);
  if (!function)
    INVALID(site, "there is no function \"%s\"", mlir_text(site->file, name, "callee"));
  return lower_once(site, function);
}

static void declare_function(Site *site) {
  Arena *scratch = &site->file->scratch.arena;
  Bytes key =
      mlir_expect(site->file, site_attribute(site, "sym_name"), MLIR_STRING, "sym_name")->bytes;
  if (map_get(site->lowering->functions, key.data, key.size)) INVALID(site, "its name is taken");
  Function *function = ARENA_NEW(scratch, Function);
  function->source = site->source;
  map_put_guarded(scratch, site->lowering->functions, key.data, key.size, function);
}

static void declare_mesh(Site *site) {
  MlirFile *file = site->file;
  MlirAttribute *mesh = mlir_expect(file, site_attribute(site, "mesh"), MLIR_MESH, "mesh");
  Bytes name = mlir_expect(file, site_attribute(site, "sym_name"), MLIR_STRING, "sym_name")->bytes;
  map_put_guarded(&file->scratch.arena, site->lowering->meshes_by_name, name.data, name.size, mesh);
  digest_add_attribute(file, &site->lowering->meshes, mesh);
  for (int i = 0; i < mesh->item_count; i++) {
    const MlirAttribute *axis = mlir_expect(file, mlir_item(file, mesh, i), MLIR_MESH_AXIS, "axes");
    if (axis->numbers[0] != 1) site->lowering->has_several_devices = true;
  }
}

static int read_device_count(Site *module, const char *name, int otherwise) {
  if (!site_attribute(module, name)) return otherwise;
  int64_t count = site_integer(module, name);
  if (count < 1 || count > TILING_MAX_DEVICES) INVALID(module, "%s is %" PRId64, name, count);
  return (int)count;
}

// The dictionary of argument or result `index`, or NULL.
static const MlirAttribute *port_attributes(Site *main, const char *list_name, int index) {
  const MlirAttribute *list = site_attribute(main, list_name);
  if (!list || list->kind != MLIR_ARRAY || index >= list->item_count) return NULL;
  return mlir_item(main->file, list, index);
}

static Port read_port(Site *main, const MlirAttribute *attributes, const MlirType *type) {
  MlirFile *file = main->file;
  Port port = {.aliased_result = -1};
  MlirAttribute *kind = mlir_lookup(file, attributes, "mhlo.memory_kind");
  if (kind) port.memory_kind = mlir_text(file, kind, "mhlo.memory_kind");
  MlirAttribute *mode = mlir_lookup(file, attributes, "mhlo.layout_mode");
  const char *layout = mode ? mlir_text(file, mode, "mhlo.layout_mode") : "default";
  if (layout[0] == '{') port.layout = layout;
  MlirAttribute *donor = mlir_lookup(file, attributes, "jax.buffer_donor");
  port.donated = donor && mlir_integer(file, donor, "jax.buffer_donor");
  if (site_partition_count(main) > 1 && type->kind == MLIR_TYPE_ARRAY) {
    port.tiling = lower_port_sharding(main, attributes, type->shape);
  }
  return port;
}

// A tuple's attributes hold for each of its arrays. Returns the port after the value's last.
static Port *fill_ports(Site *main, Port *ports, const MlirValue *value,
                        const MlirAttribute *attributes) {
  Port port = read_port(main, attributes, site_type(main, value));
  for (int left = site_type(main, value)->leaf_count; left > 0; left--) {
    *ports++ = port;
  }
  return ports;
}

// An alias that could not be honoured is still a donation. `first_leaves` has the number of each
// result's first array, or -1 for a result that cannot be aliased (again).
static void read_alias(Site *main, MlirAttribute *alias, int parameter, int *first_leaves,
                       int result_count) {
  const Program *program = main->lowering->program;
  int64_t result = mlir_integer(main->file, alias, "tf.aliasing_output");
  if (result < 0 || result >= result_count) {
    INVALID(main, "parameter %d is aliased to result %" PRId64 ", but there are %d", parameter,
            result, result_count);
  }
  program->parameters[parameter].donated = true;
  int leaf = first_leaves[result];
  if (leaf >= 0 && shape_bytes(program->main->results[leaf]->shape) ==
                       shape_bytes(program->main->parameters[parameter]->shape)) {
    program->parameters[parameter].aliased_result = leaf;
    first_leaves[result] = -1;
  }
}

static void read_ports(Site *main) {
  Program *program = main->lowering->program;
  const MlirRegion *body = &main->source->regions[0];
  const MlirOp *end = &body->ops[body->op_count - 1];
  int *first_leaves = ARENA_ARRAY(&main->file->scratch.arena, int, end->operand_count);
  Port *next = program->results = ARENA_ARRAY(main->arena, Port, program->main->result_count);
  for (int i = 0; i < end->operand_count; i++) {
    bool is_array = site_type(main, end->operands[i])->kind == MLIR_TYPE_ARRAY;
    first_leaves[i] = is_array ? (int)(next - program->results) : -1;
    next = fill_ports(main, next, end->operands[i], port_attributes(main, "res_attrs", i));
  }
  next = program->parameters = ARENA_ARRAY(main->arena, Port, program->main->parameter_count);
  for (int i = 0; i < body->argument_count; i++) {
    const MlirAttribute *attributes = port_attributes(main, "arg_attrs", i);
    int parameter = (int)(next - program->parameters);
    next = fill_ports(main, next, &body->arguments[i], attributes);
    MlirAttribute *alias = mlir_lookup(main->file, attributes, "tf.aliasing_output");
    if (alias && site_type(main, &body->arguments[i])->kind == MLIR_TYPE_ARRAY) {
      read_alias(main, alias, parameter, first_leaves, end->operand_count);
    }
  }
}

static Ints flat_tuple(Arena *arena, int count) {
  int64_t *nesting = ARENA_ARRAY(arena, int64_t, count + 1);
  for (int i = 0; i <= count; i++) {
    nesting[i] = i ? -1 : count;
  }
  return (Ints){nesting, count + 1};
}

void lower_module(Lowering *lowering, const MlirOp *module) {
  MlirFile *file = lowering->file;
  Program *program = lowering->program;
  lowering->rules = ARENA_ARRAY(&file->scratch.arena, Rule, file->op_name_count);
  lowering->functions = map_in_arena(&file->scratch.arena);
  lowering->meshes_by_name = map_in_arena(&file->scratch.arena);
  lowering->tilings = map_in_arena(&file->scratch.arena);

  Site site = lower_enter(lowering, module, NULL);
  if (strcmp(site.rule->schema.name, "builtin.module") != 0) INVALID(&site, "it is not a module");
  MlirAttribute *name = site_attribute(&site, "sym_name");
  program->name = name ? mlir_text(file, name, "sym_name") : "main";
  program->partition_count =
      read_device_count(&site, "mhlo.num_partitions", program->partition_count);
  lowering->replica_count = read_device_count(&site, "mhlo.num_replicas", 1);
  lowering->has_several_devices = program->partition_count > 1;

  for (int i = 0; i < module->regions[0].op_count; i++) {
    Site member = lower_enter(lowering, &module->regions[0].ops[i], NULL);
    if (strcmp(member.rule->schema.name, "func") == 0) declare_function(&member);
    if (strcmp(member.rule->schema.name, "sdy.mesh") == 0) declare_mesh(&member);
  }
  site_take_blame(&site);
  Function *main = map_get(lowering->functions, "main", strlen("main"));
  if (!main) INVALID(&site, "it has no function \"main\"");
  program->main = lower_once(&site, main);
  program->result_nesting = flat_tuple(lowering->arena, program->main->result_count);
  site = lower_enter(lowering, main->source, NULL);
  read_ports(&site);
}
