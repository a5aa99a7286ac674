// Explains a program that the trace lacks, by the first way in which it differs from the nearest.
#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "replay/answers/miss.h"
#include "replay/answers/wording.h"
#include "simulator/program/fingerprint.h"
#include "simulator/program/op_name.h"
#include "simulator/program/region_order.h"

// A program as one list of ops. A zeroed one has nothing.
typedef struct Listing {
  Arena arena;
  Program *program;
  const Op **ops;
  uint64_t *digests;  // Of each op's code and attributes.
  size_t count;
  const RecordedProgram *recorded;
} Listing;

typedef struct Search {
  Answers *answers;
  const CompileRequest *request;
  const Recipe *recipe;
  Arena arena;
  Listing now;
  Listing nearest;
} Search;

static void listing_clear(Listing *listing) {
  program_free(listing->program);
  arena_release(&listing->arena);
  *listing = (Listing){0};
}

static Status *list_ops(UNUSED Arena *scratch, const RegionOrder *order, void *context) {
  Listing *listing = context;
  size_t total = 0;
  for (int i = 0; i < order->count; i++) {
    total += order->at[i]->op_count;
  }
  listing->ops = arena_try_alloc(&listing->arena, total, sizeof(Op *));
  listing->digests = arena_try_alloc(&listing->arena, total, sizeof(uint64_t));
  if (!listing->ops || !listing->digests) return status_out_of_memory();
  for (int i = 0; i < order->count; i++) {
    for (int j = 0; j < order->at[i]->op_count; j++, listing->count++) {
      listing->ops[listing->count] = order->at[i]->ops[j];
      listing->digests[listing->count] = op_fingerprint(order->at[i]->ops[j]);
    }
  }
  return NULL;
}

static Status *list_program(const CompileRequest *request, Listing *listing) {
  TRY(program_read_request(request, &listing->program));
  return region_pass_run(listing->program->main, list_ops, listing);
}

static Status *list_recorded(Trace *trace, Listing *listing) {
  EntryRow row;
  RequestEntry *request = NULL;
  TRY(trace_row(trace, TABLE_ENTRIES, listing->recorded->seq, &row));
  TRY(row_request(&row, trace, &listing->arena, &request));
  return list_program(request->compile, listing);
}

static size_t common_prefix(const Listing *a, const Listing *b) {
  size_t length = 0;
  while (length < a->count && length < b->count && a->digests[length] == b->digests[length]) {
    length++;
  }
  return length;
}

static int count_shape_changes(const Region *a, const Region *b) {
  if (a->parameter_count != b->parameter_count) return a->parameter_count + b->parameter_count;
  int count = 0;
  for (int i = 0; i < a->parameter_count; i++) {
    count += !shape_equal(a->parameters[i]->shape, b->parameters[i]->shape);
  }
  return count;
}

// The share of ops that lie outside what both start and end with, plus that of changed parameters.
static double distance(const Listing *a, const Listing *b) {
  size_t common = common_prefix(a, b);
  size_t shorter = min_i64(a->count, b->count);
  for (size_t i = 1; common < shorter && a->digests[a->count - i] == b->digests[b->count - i];
       i++) {
    common++;
  }
  const Region *main = a->program->main;
  return (double)(a->count + b->count - 2 * common) / (double)(a->count + b->count + 1) +
         count_shape_changes(main, b->program->main) / (main->parameter_count + 1.0);
}

static Status *consider(Search *search, const RecordedProgram *recorded) {
  Listing other = {.recorded = recorded};
  Status *status = list_recorded(search->answers->trace, &other);
  if (!status && (!search->nearest.program ||
                  distance(&search->now, &other) < distance(&search->now, &search->nearest))) {
    Listing farther = search->nearest;
    search->nearest = other;
    other = farther;
  }
  listing_clear(&other);
  return status;
}

// Among those of the same name, if there are any.
static Status *find_nearest(Search *search, size_t *precompiled) {
  size_t count = 0;
  const RecordedProgram *programs = index_programs(search->answers->index, &count);
  for (int any_name = 0; any_name < 2 && !search->nearest.program; any_name++) {
    for (size_t i = 0; i < count; i++) {
      const Recipe *recipe = programs[i].recipe;
      if (!any_name) *precompiled += recipe->is_precompiled;
      if (!recipe->name || recipe->is_precompiled) continue;
      if (any_name || strcmp(recipe->name, search->recipe->name) == 0) {
        TRY(consider(search, &programs[i]));
      }
    }
  }
  return NULL;
}

// The rest runs below the guard of the search's arena.

static bool uses_result(const Op *user, const Op *op) {
  for (int i = 0; i < user->operand_count; i++) {
    if (user->operands[i]->op == op) return true;
  }
  return false;
}

// A constant is placed by its use: its own location, if any, is that of the function's caller.
static const char *name_op(Arena *arena, const Listing *listing, size_t position) {
  const Op *op = listing->ops[position];
  const Op *placed = op;
  for (size_t i = position + 1; i < listing->count; i++) {
    if (placed->location.file && placed->code != OP_CONSTANT) break;
    if (uses_result(listing->ops[i], placed)) placed = listing->ops[i];
  }
  Location at = placed->location;
  return at.file ? arena_printf(arena, "%s at %s:%d", op_name(op), at.file, at.line) : op_name(op);
}

static const char *describe_parameters(Arena *arena, const Region *now, const Region *was) {
  if (now->parameter_count != was->parameter_count) {
    return arena_printf(arena, "it has %d parameters, and had %d", now->parameter_count,
                        was->parameter_count);
  }
  for (int i = 0; i < now->parameter_count; i++) {
    Shape is = now->parameters[i]->shape;
    if (shape_equal(is, was->parameters[i]->shape)) continue;
    return arena_printf(arena, "the shape of input %d is %s, and was %s", i, SHAPE_TEXT(is),
                        SHAPE_TEXT(was->parameters[i]->shape));
  }
  return NULL;
}

static const char *describe_op(Arena *arena, const Listing *now, const Listing *was, size_t at) {
  if (at == now->count) return arena_printf(arena, "it lacks the %s", name_op(arena, was, at));
  const char *name = name_op(arena, now, at);
  if (at == was->count) return arena_printf(arena, "the %s is new", name);
  const Op *op = now->ops[at];
  const Op *old = was->ops[at];
  if (strcmp(op_name(op), op_name(old)) != 0) {
    return arena_printf(arena, "it has %s where the recording has %s", name,
                        name_op(arena, was, at));
  }
  if (op->code != OP_CONSTANT) {
    return arena_printf(arena, "the %s has other attributes%s", name,
                        op->code == OP_CUSTOM_CALL ? ", or another kernel" : "");
  }
  Shape shape = op->results[0]->shape;
  if (!shape_equal(shape, old->results[0]->shape)) {
    return arena_printf(arena, "the %s is %s, and was %s", name, SHAPE_TEXT(shape),
                        SHAPE_TEXT(old->results[0]->shape));
  }
  Literal is = op->attributes.literal;
  Literal had = old->attributes.literal;
  return arena_printf(arena, "the %s %s", name,
                      describe_changes(arena, shape, NULL, (Elements){is.data, is.splat},
                                       (Elements){had.data, had.splat}));
}

// The two have the same ops in the same order.
static const char *describe_wiring(Arena *arena, const Listing *now, const Listing *was) {
  for (size_t at = 0; at < now->count; at++) {
    const Op *op = now->ops[at];
    const Op *old = was->ops[at];
    bool same = op->operand_count == old->operand_count && op->result_count == old->result_count;
    for (int i = 0; same && i < op->operand_count; i++) {
      same = op->operands[i]->index == old->operands[i]->index;
    }
    if (!same) return arena_printf(arena, "the %s has other operands", name_op(arena, now, at));
    if (op->leeway != old->leeway) {
      return arena_printf(arena,
                          "the %s asks for another accuracy, stability of a sort, recall target "
                          "or place to be computed",
                          name_op(arena, now, at));
    }
    for (int i = 0; i < op->result_count; i++) {
      if (shape_equal(op->results[i]->shape, old->results[i]->shape)) continue;
      return arena_printf(arena, "the shape of the %s is %s, and was %s", name_op(arena, now, at),
                          SHAPE_TEXT(op->results[i]->shape), SHAPE_TEXT(old->results[i]->shape));
    }
  }
  return NULL;
}

static const char *describe_difference(Search *search) {
  Arena *arena = &search->arena;
  const Listing *now = &search->now;
  const Listing *was = &search->nearest;
  const char *text = describe_parameters(arena, now->program->main, was->program->main);
  if (text) return text;
  int64_t devices = was->recorded->recipe->device_count;
  if (search->recipe->device_count != devices) {
    return arena_printf(arena, "it is for %" PRId64 " devices, and was for %" PRId64,
                        search->recipe->device_count, devices);
  }
  size_t common = common_prefix(now, was);
  if (common < now->count || common < was->count) return describe_op(arena, now, was, common);
  text = describe_wiring(arena, now, was);
  return text ? text : "it has the same ops, but other results, shardings or compiler options";
}

static Status *explain(void *argument) {
  Search *search = argument;
  const Answers *answers = search->answers;
  Status *unreadable = list_program(search->request, &search->now);
  if (unreadable) {
    Status *miss = MISS(answers, "no recorded program is this one, which tpurr cannot read (%s)",
                        status_message(unreadable));
    status_free(unreadable);
    return miss;
  }
  size_t precompiled = 0;
  TRY(find_nearest(search, &precompiled));
  const char *name = recipe_name(search->recipe);
  const char *hint =
      precompiled
          ? arena_printf(&search->arena,
                         ". The recording loaded %zu programs precompiled, and those cannot "
                         "be recognised: turn JAX's compilation cache off to record",
                         precompiled)
          : "";
  if (!search->nearest.program) return MISS(answers, "it has no program like %s%s", name, hint);
  const char *nearest = recipe_name(search->nearest.recorded->recipe);
  if (strcmp(name, nearest) == 0) {
    return MISS(answers, "the program %s differs from the recorded one: %s%s", name,
                describe_difference(search), hint);
  }
  return MISS(answers,
              "no recorded program is called %s, and it differs from the nearest, %s: %s%s", name,
              nearest, describe_difference(search), hint);
}

Status *miss_program(Answers *answers, const Task *task, const Recipe *recipe) {
  Search search = {answers, task->entry->compile, recipe};
  Status *status = arena_guard(&search.arena, explain, &search);
  listing_clear(&search.now);
  listing_clear(&search.nearest);
  arena_release(&search.arena);
  return status;
}
