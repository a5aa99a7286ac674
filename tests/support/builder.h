// Builds IR by hand, and runs it through the planner and the kernels.
//
// Tests run one to a process, so all of this shares one arena that lives to the end.
#pragma once

#include "simulator/plan/plan.h"

// Needs no guard: running out of memory fails the test.
Arena *test_arena(void);

#define INTS(...) ints_from((const int64_t[]){0, ##__VA_ARGS__} + 1, COUNT_ARGUMENTS(__VA_ARGS__))
#define SHAPE(type, ...) shape_from(type, INTS(__VA_ARGS__))
#define VALUES(...) ((Value *[]){__VA_ARGS__, NULL})
#define COUNT_ARGUMENTS(...) ((int)COUNT_OF(((const int64_t[]){0, ##__VA_ARGS__})) - 1)

// Copies `items`.
Ints ints_from(const int64_t *items, int count);
Shape shape_from(ElementType type, Ints dims);

Region *build_function(void);
Value *build_parameter(Region *region, Shape shape);

// Copies `data`.
Value *build_constant(Region *region, Shape shape, const void *data);

// `operands` ends with NULL, or is NULL. The op has no result yet.
Op *build_op(Region *region, OpCode code, Value *const *operands, OpAttributes attributes);
Value *build_result(Region *region, Op *op, Shape shape);

// An op with one result.
Value *build(Region *region, OpCode code, Shape shape, Value *const *operands,
             OpAttributes attributes);
#define NO_ATTRIBUTES ((OpAttributes){})

// Makes `values` the region's results. Returns the region.
Region *build_return(Region *region, Value *const *values);

// A function that applies `code` to two scalars.
Region *build_combiner(OpCode code, ElementType type);

// An unchecked program around `main`, without donation.
Program *build_program(const Region *main);

// Checks, plans and runs one replica of `main` on dense arrays. It runs on one thread and on three,
// and fails the test unless both give the same bytes.
MUST_USE Status *run_function(const Region *main, Numerics numerics, const void *const *arguments,
                              void *const *results);
