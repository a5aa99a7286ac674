// Damages real modules at random. Whatever passes the checks must also plan and run safely.
#include <string.h>

#include "tests/simulator/program/modules.h"
#include "tests/support/assertions.h"
#include "tests/support/random.h"

enum { ROUNDS = 400, REPLICAS = 2, MOST_BYTES = 1 << 16, MOST_WORK = 1 << 20 };

// Where a module keeps its numbers, and the lengths of its lists.
typedef struct Place {
  void *at;
  size_t size;
  bool is_length;
} Place;

typedef struct Round {
  Arena arena;
  Random *random;
  const char *name;
  bool damaged;
  Place *places;
  int place_count;
} Round;

static void add_places(Round *round, ProtobufCMessage *message);

static void add_field(Round *round, ProtobufCMessage *message,
                      const ProtobufCFieldDescriptor *field) {
  char *items = (char *)message + field->offset;
  size_t count = 1;
  if (field->label == PROTOBUF_C_LABEL_REPEATED) {
    size_t *length = (size_t *)((char *)message + field->quantifier_offset);
    items = *(char **)items;
    count = *length;
    Place place = {length, sizeof *length, true};
    if (count) ARENA_APPEND(&round->arena, round->places, round->place_count, place);
  }
  bool wide = field->type == PROTOBUF_C_TYPE_INT64;
  bool is_number = wide || field->type == PROTOBUF_C_TYPE_INT32;
  for (size_t i = 0; i < count; i++) {
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) add_places(round, ((ProtobufCMessage **)items)[i]);
    Place place = {items + i * (wide ? 8 : 4), wide ? 8 : 4};
    // Most instructions leave most of their own fields unset.
    bool unset = message->descriptor == &hlo__instruction__descriptor &&
                 field->label != PROTOBUF_C_LABEL_REPEATED && is_number && !*(int32_t *)place.at;
    if (is_number && !unset) ARENA_APPEND(&round->arena, round->places, round->place_count, place);
  }
}

static void add_places(Round *round, ProtobufCMessage *message) {
  if (!message || message->descriptor == &hlo__metadata__descriptor) return;
  for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
    add_field(round, message, &message->descriptor->fields[i]);
  }
}

static void damage_number(Round *round) {
  static const int64_t edges[] = {0,         1,        -1, 2, 64, INT32_MAX, INT64_C(1) << 47,
                                  INT64_MAX, INT64_MIN};
  Place place = round->places[random_between(round->random, 0, round->place_count - 1)];
  uint64_t number = 0;
  memcpy(&number, place.at, place.size);
  if (place.is_length) {
    number -= number > 0;
  } else if (random_bits(round->random) % 2) {
    number += random_between(round->random, -3, 3);
  } else {
    number = edges[random_between(round->random, 0, COUNT_OF(edges) - 1)];
  }
  memcpy(place.at, &number, place.size);
}

static Hlo__Instruction *pick_instruction(Round *round, const Hlo__Module *module) {
  const Hlo__Computation *computation = module->computations[module->n_computations - 1];
  return computation
      ->instructions[random_between(round->random, 0, computation->n_instructions - 1)];
}

static Bytes damage(Round *round, Hlo__Module *module) {
  int64_t kind = random_between(round->random, 0, 7);
  if (kind == 0) {
    Hlo__Instruction *victim = pick_instruction(round, module);
    victim->opcode = pick_instruction(round, module)->opcode;
  } else if (kind > 1) {
    add_places(round, &module->base);
    damage_number(round);
  }
  Bytes code = module_pack(&round->arena, module);
  if (kind == 1) {
    int64_t at = random_between(round->random, 0, code.size - 1);
    ((uint8_t *)code.data)[at] ^= 1 << random_between(round->random, 0, 7);
  }
  return code;
}

// An array for each of `values` in each replica, or NULL if one would be large.
static void **make_arrays(Round *round, Value *const *values, int count) {
  void **arrays = ARENA_ARRAY(&round->arena, void *, REPLICAS *count);
  for (int i = 0; i < REPLICAS * count; i++) {
    size_t size = shape_bytes(values[i % count]->shape);
    if (size > MOST_BYTES) return NULL;
    arrays[i] = arena_alloc(&round->arena, size, 1);
  }
  return arrays;
}

static Status *plan_and_run(Round *round, const Program *program) {
  Plan *plan = NULL;
  TRY(plan_create(program, (PlanOptions){.numerics = NUMERICS_EXACT, .replica_count = REPLICAS},
                  &plan));
  const PlanSummary *summary = plan_summary(plan);
  const Region *main = program->main;
  PlanRun run = {
      .arguments = (const void **)make_arrays(round, main->parameters, main->parameter_count),
      .results = make_arrays(round, main->results, main->result_count),
  };
  bool runs = run.arguments && run.results && summary->work < MOST_WORK &&
              summary->temporary_bytes < MOST_WORK && !summary->has_host_transfers;
  Status *status = runs ? plan_run(plan, &run) : NULL;
  plan_free(plan);
  return status;
}

static Status *play(void *argument) {
  Round *round = argument;
  Hlo__Module *module = module_load(&round->arena, round->name);
  Bytes code = round->damaged ? damage(round, module) : module_pack(&round->arena, module);
  Program *program = NULL;
  TRY(program_read(PROGRAM_FORMAT__HLO_MODULE, code, &program));
  ASSERT_OK(program_fingerprint(program, (char[FINGERPRINT_TEXT_SIZE]){0}));
  ASSERT_OK(program_cost(program, &(Cost){0}));
  Status *status = plan_and_run(round, program);
  program_free(program);
  return status;
}

Test(hlo, damage_gives_an_error_or_a_safe_program) {
  static const char *const names[] = {
      "collectives",
      "control_flow",
      "expansions",
      "factorizations",
      "host",
      "movement",
      "products",
      "reductions",
      "legacy_control_flow",
      "legacy_movement",
      "legacy_products",
      "legacy_reductions",
  };
  Random random = {1};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    int refused = 0;
    for (int j = 0; j < ROUNDS; j++) {
      Round round = {.random = &random, .name = names[i], .damaged = j > 0};
      Status *status = arena_guard(&round.arena, play, &round);
      arena_release(&round.arena);
      cr_assert(round.damaged || !status, "%s: %s", names[i], status_message(status));
      cr_assert_neq(status_code(status), STATUS_INTERNAL, "%s", status_message(status));
      refused += status != NULL;
      status_free(status);
    }
    cr_assert(refused > ROUNDS / 10 && refused < ROUNDS * 9 / 10, "%s: %d refused", names[i],
              refused);
  }
}
