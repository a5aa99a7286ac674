// Programs that must be refused, and damaged ones that must at least do no harm.
#include <string.h>

#include "tests/simulator/program/mlir/artifact.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"
#include "tests/support/random.h"

enum { MUTANTS_PER_PROGRAM = 2000 };

static const char *const names[] = {
    "control",        "convolution", "foreign",     "linalg", "literals",
    "rewritten",      "shard_map_1", "shard_map_2", "step",   "versions",
    "versions_0.9.0", "gspmd",       "unreduced",
};

static Status *read_and_plan(const uint8_t *code, size_t size) {
  Program *program = NULL;
  TRY(artifact_read(code, size, &program));
  Plan *plan = NULL;
  Status *status = plan_create(program, (PlanOptions){.replica_count = 1}, &plan);
  plan_free(plan);
  program_free(program);
  return status;
}

// With the text `from` replaced by `to`, which is as long.
static Status *compile_edited(const char *name, const char *from, const char *to) {
  size_t size = 0;
  uint8_t *code = artifact_load(name, &size);
  uint8_t *found = memmem(code, size, from, strlen(from));
  cr_assert(found, "%s lacks \"%s\"", name, from);
  for (size_t i = 0; from[i]; i++) {
    found[i] = to[i];
  }
  return read_and_plan(code, size);
}

static Status *compile(const char *name) {
  return compile_edited(name, "", "");
}

Test(damage, refuses_other_formats) {
  static const uint8_t text[] = "func.func @main() { return }";
  ASSERT_FAILS(read_and_plan(text, sizeof text - 1), STATUS_INVALID_ARGUMENT, "MLIR text");
  ASSERT_FAILS(compile_edited("step", "ML", "PK"), STATUS_INVALID_ARGUMENT, "not MLIR bytecode");
  ASSERT_FAILS(compile_edited("step", "StableHLO", "MLIR22git"), STATUS_INVALID_ARGUMENT,
               "not a StableHLO portable artifact");
}

Test(damage, refuses_other_versions) {
  ASSERT_FAILS(compile_edited("step", "v1.17", "v1.21"), STATUS_UNIMPLEMENTED, "v1.21.0 is newer");
  ASSERT_FAILS(compile_edited("step", "v1.17", "v2.00"), STATUS_UNIMPLEMENTED, "is newer");
  ASSERT_FAILS(compile_edited("step", "v1.17", "v0.08"), STATUS_UNIMPLEMENTED, "is older");
  ASSERT_FAILS(compile_edited("step", "R\x0D", "R\x0F"), STATUS_UNIMPLEMENTED, "version 7");
  ASSERT_OK(compile_edited("step", "v1.17.0", "v1.20.9"));
}

Test(damage, names_the_op_and_its_line) {
  ASSERT_FAILS(compile_edited("step", "add_v1", "and_v1"), STATUS_INVALID_ARGUMENT,
               "and at model.py:5");
  ASSERT_FAILS(compile_edited("step", "add_v1", "add_v7"), STATUS_UNIMPLEMENTED,
               "vhlo.add_v7 at model.py:5");
  ASSERT_FAILS(compile_edited("step", "add_v1", "pad_v1"), STATUS_INVALID_ARGUMENT,
               "pad at model.py:5: attribute ");
  ASSERT_FAILS(compile("foreign"), STATUS_UNIMPLEMENTED, "foreign at model.py:7");
  ASSERT_FAILS(compile("dynamic"), STATUS_UNIMPLEMENTED, "dynamic_reshape at -:3: dynamic shapes");
  ASSERT_FAILS(compile("quantized"), STATUS_UNIMPLEMENTED,
               "uniform_quantize at -:3: quantized types");
  ASSERT_FAILS(compile("recursive"), STATUS_INVALID_ARGUMENT, "call at -:3");
  ASSERT_FAILS(compile_edited("step", "main", "nain"), STATUS_INVALID_ARGUMENT,
               "no function \"main\"");
}

Test(damage, refuses_every_truncation) {
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    size_t size = 0;
    const uint8_t *code = artifact_load(names[i], &size);
    for (size_t kept = 0; kept < size; kept++) {
      Status *status = read_and_plan(code, kept);
      if (!strstr(status_message(status), "truncated")) {
        cr_assert_fail("%zu bytes of %s: \"%s\"", kept, names[i], status_message(status));
      }
      status_free(status);
    }
  }
}

// A step of two changes a small varint by one, which tends to leave the file readable.
static void mutate(Random *random, uint8_t *code, size_t size) {
  for (int64_t left = random_between(random, 1, 2); left > 0; left--) {
    uint8_t *byte = &code[random_between(random, 0, size - 1)];
    bool wild = random_bits(random) % 2;
    *byte += wild ? random_between(random, 1, 255) : 2 * random_between(random, -4, 4);
  }
}

Test(damage, survives_mutations) {
  Random random = {1};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    size_t size = 0;
    const uint8_t *code = artifact_load(names[i], &size);
    uint8_t *mutant = arena_alloc(test_arena(), size, 1);
    int ill_formed = 0;
    for (int round = 0; round < MUTANTS_PER_PROGRAM; round++) {
      mutate(&random, memcpy(mutant, code, size), size);
      Status *status = read_and_plan(mutant, size);
      StatusCode result = status_code(status);
      if (result != STATUS_OK && result != STATUS_INVALID_ARGUMENT &&
          result != STATUS_UNIMPLEMENTED) {
        cr_assert_fail("mutant %d of %s: %s", round, names[i], status_message(status));
      }
      ill_formed += strstr(status_message(status), " at ") != NULL;
      status_free(status);
    }
    cr_assert_gt(ill_formed, 0, "no mutant of %s got as far as its ops", names[i]);
  }
}
