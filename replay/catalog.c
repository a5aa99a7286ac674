// Reads compiles into names, fingerprints, shapes and costs.
#include "replay/catalog.h"

#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "driver/entry.h"
#include "recorder/chunk.h"
#include "simulator/program/program.h"

typedef struct Reading {
  Catalog *catalog;
  Trace *trace;
  const EntryRow *row;
  uint8_t request_key[2 * HASH_SIZE];
  ProgramSummary *found;
  // These are released afterwards.
  Arena scratch;
  Program *program;
  Status *unreadable;
} Reading;

// The functions that take a Reading or an arena run below the guard of the catalog's arena.

static void add_array(Arena *arena, Arrays *arrays, Shape shape) {
  ArraySummary array = {arena_printf(arena, "%s", SHAPE_TEXT(shape)), (int64_t)shape_bytes(shape)};
  ARENA_APPEND(arena, arrays->at, arrays->count, array);
}

// Decoding has bounded the depth of `proto`.
static void add_leaves(Arena *arena, Arrays *arrays, const Xla__ShapeProto *proto) {
  if (!proto) return;
  for (size_t i = 0; i < proto->n_tuple_shapes; i++) {
    add_leaves(arena, arrays, proto->tuple_shapes[i]);
  }
  Shape shape;
  Status *not_an_array = shape_from_proto(proto, &shape);
  if (!not_an_array) add_array(arena, arrays, shape);
  status_free(not_an_array);
}

static void add_shapes(const Reading *reading, const CompileResponse *response,
                       ProgramSummary *summary) {
  Arena *arena = &reading->catalog->arena;
  const Region *main = reading->program ? reading->program->main : NULL;
  for (int i = 0; main && i < main->parameter_count; i++) {
    add_array(arena, &summary->parameters, main->parameters[i]->shape);
  }
  if (!response) return;
  const Xla__ProgramShapeProto *shapes = response->metadata->program_shape;
  for (size_t i = 0; !main && i < shapes->n_parameters; i++) {
    add_leaves(arena, &summary->parameters, shapes->parameters[i]);
  }
  add_leaves(arena, &summary->results, shapes->result);
}

// Our own count comes first, so that it does not depend on the back end.
static Status *add_cost(const Reading *reading, const CompileRequest *request,
                        const ExecutableInfo *executable, ProgramSummary *summary) {
  if (executable) summary->temporary_bytes = max_i64(executable->temporary_bytes, 0);
  if (reading->program && !reading->unreadable) {
    Cost whole;
    TRY(program_cost(reading->program, &whole));
    double parts = (double)max_i64(request->num_partitions, 1);
    summary->flops = whole.flops / parts;
    summary->bytes_accessed = whole.bytes_accessed / parts;
    summary->has_cost = true;
  } else if (executable && executable->has_flops && executable->flops >= 0) {
    summary->flops = executable->flops;
    summary->bytes_accessed = executable->bytes_accessed;
    summary->has_cost = true;
  }
  return NULL;
}

static void read_program(Reading *reading, const RequestEntry *request, char *fingerprint) {
  const CompileRequest *compile = request->compile;
  Bytes code = bytes_from_field(compile->has_source ? compile->source : compile->hlo_program);
  Program *program = NULL;
  reading->unreadable = program_read_request(compile, &program);
  if (!reading->unreadable) {
    reading->program = program;
    reading->unreadable = program_fingerprint(program, fingerprint);
  }
  if (!reading->unreadable) return;
  uint8_t hash[HASH_SIZE];
  chunk_hash(code, hash);
  hex_format((Bytes){hash, HASH_SIZE}, fingerprint);
}

static Status *identify(Reading *reading, const RequestEntry *request,
                        const CompileResponse *response) {
  Catalog *catalog = reading->catalog;
  Arena *arena = &catalog->arena;
  const ExecutableInfo *executable = response ? response->executable : NULL;
  char key[FINGERPRINT_TEXT_SIZE + HASH_SIZE];
  read_program(reading, request, key);
  char made_up[32];
  snprintf(made_up, sizeof made_up, "program_%.8s", key);
  const char *name = reading->program ? reading->program->name
                     : executable     ? executable->name
                                      : NULL;
  if (!name) name = made_up;
  chunk_hash((Bytes){(const uint8_t *)name, strlen(name)}, (uint8_t *)key + FINGERPRINT_TEXT_SIZE);
  reading->found = map_get(&catalog->by_identity, key, sizeof key);
  if (reading->found) return NULL;

  ProgramSummary *summary = reading->found = ARENA_NEW(arena, ProgramSummary);
  summary->name = arena_printf(arena, "%s", name);
  summary->fingerprint = arena_printf(arena, "%s", key);
  if (reading->unreadable) {
    summary->unreadable = arena_printf(arena, "%s", status_message(reading->unreadable));
  }
  add_shapes(reading, response, summary);
  TRY(add_cost(reading, request->compile, executable, summary));
  ARENA_APPEND(arena, catalog->programs, catalog->count, summary);
  map_put_guarded(arena, &catalog->by_identity, key, sizeof key, summary);
  return NULL;
}

static Status *read_compile(void *argument) {
  Reading *reading = argument;
  RequestEntry *request = NULL;
  ResponseEntry *response = NULL;
  TRY(row_request(reading->row, reading->trace, &reading->scratch, &request));
  if (reading->row->response.data) {
    TRY(row_response(reading->row, NULL, &reading->scratch, &response));
  }
  bool described = response && response->response_case == STREAM_RESPONSE__ENTRY__RESPONSE_COMPILE;
  TRY(identify(reading, request, described ? response->compile : NULL));
  map_put_guarded(&reading->catalog->arena, &reading->catalog->by_request, reading->request_key,
                  sizeof reading->request_key, reading->found);
  return NULL;
}

Status *catalog_add(Catalog *catalog, Trace *trace, const EntryRow *row, ProgramSummary **program) {
  Reading reading = {catalog, trace, row};
  // Runs of one job repeat their compiles byte for byte, and need not be read again.
  chunk_hash(row->request, reading.request_key);
  chunk_hash(row->request_payload, reading.request_key + HASH_SIZE);
  reading.found = map_get(&catalog->by_request, reading.request_key, sizeof reading.request_key);
  Status *status = reading.found ? NULL : arena_guard(&catalog->arena, read_compile, &reading);
  status_free(reading.unreadable);
  program_free(reading.program);
  arena_release(&reading.scratch);
  *program = reading.found;
  return status;
}

void catalog_destroy(Catalog *catalog) {
  for (size_t i = 0; i < catalog->count; i++) {
    series_destroy(&catalog->programs[i]->service);
    series_destroy(&catalog->programs[i]->steps);
  }
  map_clear(&catalog->by_identity, NULL);
  map_clear(&catalog->by_request, NULL);
  arena_release(&catalog->arena);
}

static const char *arrays_difference(Arena *arena, const char *noun, Arrays before, Arrays after) {
  if (before.count != after.count) {
    return arena_printf(arena, "the number of %ss was %zu and is %zu", noun, before.count,
                        after.count);
  }
  size_t first = 0;
  size_t changed = 0;
  for (size_t i = 0; i < before.count; i++) {
    if (strcmp(before.at[i].shape, after.at[i].shape) != 0 && changed++ == 0) first = i;
  }
  if (!changed) return NULL;
  const char *text = arena_printf(arena, "%s %zu was %s and is %s", noun, first,
                                  before.at[first].shape, after.at[first].shape);
  return changed == 1 ? text : arena_printf(arena, "%s, and %zu more changed", text, changed - 1);
}

const char *program_difference(Arena *arena, const ProgramSummary *before,
                               const ProgramSummary *after) {
  const char *text = arrays_difference(arena, "parameter", before->parameters, after->parameters);
  return text ? text : arrays_difference(arena, "result", before->results, after->results);
}
