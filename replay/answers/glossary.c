// Works out forms from shapes, and recipes from compile requests.
#include "replay/answers/glossary.h"

#include <string.h>

#include "base/arithmetic.h"
#include "proto/compile_options.pb-c.h"
#include "simulator/program/fingerprint.h"
#include "simulator/program/op_name.h"
#include "simulator/program/region_order.h"

void glossary_destroy(Glossary *glossary) {
  map_clear(&glossary->forms, NULL);
  map_clear(&glossary->recipes, NULL);
  arena_release(&glossary->arena);
}

static bool is_row_major(Shape shape, const int64_t *strides) {
  int64_t row_major[SHAPE_MAX_RANK];
  shape_row_major_strides(shape, row_major);
  for (int i = 0; i < shape.rank; i++) {
    if (shape.dims[i] > 1 && strides[i] != row_major[i]) return false;
  }
  return true;
}

// `model` borrows its lists, and lacks its identity and size.
static Status *intern_form(Glossary *glossary, Form model, const Form **form) {
  Shape shape = model.shape;
  size_t list_size = shape.rank * sizeof *shape.dims;
  Identity key = identity_add((Identity){shape.type, model.typed}, shape.dims, list_size);
  if (model.strides) key = identity_add(key, model.strides, list_size);
  *form = map_get(&glossary->forms, &key, sizeof key);
  if (*form) return NULL;
  if (model.strides)
    TRY(intern_form(glossary, (Form){.shape = shape, .typed = true}, &model.row_major));
  Form *added = arena_try_alloc_raw(&glossary->arena, sizeof *added + 2 * list_size);
  if (!added) return status_out_of_memory();
  int64_t *lists = (int64_t *)(added + 1);
  *added = model;
  added->size = shape_bytes(shape);
  added->identity = added->size ? key : (Identity){0};
  added->shape.dims = list_size ? memcpy(lists, shape.dims, list_size) : lists;
  if (model.strides) added->strides = memcpy(lists + shape.rank, model.strides, list_size);
  if (!model.strides) added->row_major = added;
  *form = added;
  return map_put(&glossary->forms, &key, sizeof key, added) ? NULL : status_out_of_memory();
}

Status *glossary_array_form(Glossary *glossary, const Xla__ShapeProto *proto, const Form **form) {
  Form model = {.typed = true};
  int64_t strides[SHAPE_MAX_RANK];
  TRY(shape_from_proto(proto, &model.shape));
  TRY(shape_strides_from_proto(proto, model.shape, strides));
  if (!is_row_major(model.shape, strides)) model.strides = strides;
  return intern_form(glossary, model, form);
}

Status *glossary_allocated_form(Glossary *glossary, const AllocateRequest *request,
                                const Form **form) {
  if (request->size_case == ALLOCATE_REQUEST__SIZE_SHAPE) {
    return glossary_array_form(glossary, request->shape, form);
  }
  if (request->size_case != ALLOCATE_REQUEST__SIZE_NUM_BYTES) {
    return status_new(STATUS_INVALID_ARGUMENT, "it gives neither a size nor a shape");
  }
  Form model = {.shape = {TYPE_U8, 1, &request->num_bytes}};
  TRY(status_wrap(shape_check(model.shape), "invalid size"));
  return intern_form(glossary, model, form);
}

static Identity add_text(Identity base, const char *text) {
  return identity_add(base, text, text ? strlen(text) : 0);
}

// Off a TPU, JAX calls Python through custom calls that are named for it. They may not admit to
// effects, but different functions look alike in them.
static bool is_stateful(const Op *op) {
  if (op->code == OP_CUSTOM_CALL) {
    return op->attributes.opaque.has_side_effect || strstr(op_name(op), "callback");
  }
  return op->code == OP_RNG || (op->code == OP_UNKNOWN && strstr(op_name(op), "feed"));
}

static Status *find_effects(UNUSED Arena *scratch, const RegionOrder *order, void *context) {
  Recipe *recipe = context;
  for (int i = 0; i < order->count; i++) {
    for (int j = 0; j < order->at[i]->op_count; j++) {
      const Op *op = order->at[i]->ops[j];
      recipe->calls_host |= op->code == OP_SEND_TO_HOST || op->code == OP_RECEIVE_FROM_HOST;
      recipe->is_stateful |= is_stateful(op);
    }
  }
  return NULL;
}

static Identity add_ports(Identity base, const Port *ports, int count) {
  for (int i = 0; i < count; i++) {
    base = add_text(identity_join(base, (Identity){ports[i].donated}), ports[i].memory_kind);
  }
  return base;
}

static PortLayouts copy_layouts(Arena *arena, const Port *ports, int count) {
  PortLayouts layouts = {0};
  for (int i = 0; i < count; i++) {
    if (!ports[i].layout) continue;
    if (!layouts.at) layouts = (PortLayouts){ARENA_ARRAY(arena, const char *, count), count};
    layouts.at[i] = arena_printf(arena, "%s", ports[i].layout);
  }
  return layouts;
}

typedef struct Description {
  Arena *arena;
  const Program *program;
  Recipe *recipe;
} Description;

static Status *describe_program(void *argument) {
  const Description *description = argument;
  const Program *program = description->program;
  const Region *main = program->main;
  Recipe *recipe = description->recipe;
  Arena *arena = description->arena;
  char fingerprint[FINGERPRINT_TEXT_SIZE];
  TRY(program_strict_fingerprint(program, fingerprint));
  recipe->identity = add_text(recipe->identity, fingerprint);
  recipe->name = arena_printf(arena, "%s", program->name ? program->name : "");
  Identity variant = add_text(recipe->identity, recipe->name);
  variant = add_ports(variant, program->parameters, main->parameter_count);
  recipe->variant = add_ports(variant, program->results, main->result_count);
  recipe->parameter_layouts = copy_layouts(arena, program->parameters, main->parameter_count);
  recipe->result_layouts = copy_layouts(arena, program->results, main->result_count);
  return region_pass_run(main, find_effects, recipe);
}

// Of the options, only a program's own flags count: the others hold devices, paths and the state of
// the host. The flags are a map, so their sum is taken.
static Status *add_flags(Arena *scratch, Bytes wire, Identity *identity) {
  Xla__CompileOptionsProto *options = NULL;
  Status *status = message_unpack(scratch, &xla__compile_options_proto__descriptor, wire, &options);
  if (status_code(status) == STATUS_RESOURCE_EXHAUSTED) return status;
  status_free(status);
  Identity sum = options ? (Identity){0} : identity_of_contents(wire);
  for (size_t i = 0; options && i < options->n_env_option_overrides; i++) {
    Bytes flag;
    TRY(message_pack(scratch, options->env_option_overrides[i], &flag));
    Identity term = identity_of_contents(flag);
    sum = (Identity){sum.low + term.low, sum.high + term.high};
  }
  *identity = identity_join(*identity, sum);
  return NULL;
}

static Status *read_recipe(Arena *arena, Arena *scratch, const CompileRequest *request,
                           Recipe *recipe) {
  int64_t replicas = clamp_i64(request->num_replicas, 1, INT32_MAX);
  int64_t partitions = clamp_i64(request->num_partitions, 1, INT32_MAX);
  recipe->device_count = replicas * partitions;
  recipe->is_precompiled = request->format == PROGRAM_FORMAT__EXECUTABLE;
  recipe->identity = (Identity){replicas, 2 * partitions + request->describe};
  TRY(add_flags(scratch, bytes_from_field(request->options), &recipe->identity));
  Program *program = NULL;
  Status *unreadable = program_read_request(request, &program);
  if (unreadable == status_out_of_memory()) return unreadable;
  status_free(unreadable);
  if (program) {
    Status *status = arena_guard(arena, describe_program, &(Description){arena, program, recipe});
    program_free(program);
    return status;
  }
  char fingerprint[FINGERPRINT_TEXT_SIZE];
  code_fingerprint(bytes_from_field(request->hlo_program), fingerprint);
  recipe->identity = add_text(recipe->identity, fingerprint);
  recipe->variant = add_text(recipe->identity, NULL);
  return NULL;
}

static Identity request_identity(const CompileRequest *request, Bytes digest) {
  const int64_t numbers[] = {request->format, request->num_replicas, request->num_partitions,
                             request->describe};
  Identity key = identity_of_payload(digest, bytes_from_field(request->hlo_program));
  key = identity_add(key, request->options.data, request->options.len);
  return identity_add(key, numbers, sizeof numbers);
}

Status *glossary_recipe(Glossary *glossary, const CompileRequest *request, Trace *trace,
                        Bytes digest, const Recipe **recipe) {
  Identity key = request_identity(request, digest);
  *recipe = map_get(&glossary->recipes, &key, sizeof key);
  if (*recipe) return NULL;
  Recipe *added = arena_try_alloc(&glossary->arena, 1, sizeof *added);
  if (!added) return status_out_of_memory();
  Arena scratch = {0};
  CompileRequest whole = *request;
  Bytes code = bytes_from_field(request->hlo_program);
  Status *status = digest.data ? trace_payload(trace, digest, &scratch, &code) : NULL;
  whole.hlo_program = field_from_bytes(code);
  if (!status) status = read_recipe(&glossary->arena, &scratch, &whole, added);
  arena_release(&scratch);
  TRY(status);
  *recipe = added;
  return map_put(&glossary->recipes, &key, sizeof key, added) ? NULL : status_out_of_memory();
}
