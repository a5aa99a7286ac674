// The dot op: gives each dimension its role in a product.
#include "simulator/kernels/matrix/product.h"

// Adds the dimensions that an operand keeps, which follow those so far in the result.
static int64_t add_free_indices(const KernelSetup *setup, Array array, Ints batch, Ints contracting,
                                Contraction *contraction) {
  const Tensor *operand = &setup->operands[array];
  int64_t elements = 1;
  for (int i = 0; i < operand->shape.rank; i++) {
    if (ints_contain(batch, i) || ints_contain(contracting, i)) continue;
    Index index = {array == ARRAY_LHS ? ROLE_ROW : ROLE_COLUMN, operand->shape.dims[i]};
    index.strides[array] = operand->strides[i];
    index.strides[ARRAY_RESULT] = setup->results[0].strides[contraction->index_count];
    ARENA_APPEND(setup->arena, contraction->indices, contraction->index_count, index);
    elements *= index.size;
  }
  return elements;
}

// Adds dimensions that both operands have. Those of the batch lead the result.
static int64_t add_paired_indices(const KernelSetup *setup, Role role, Ints lhs_dimensions,
                                  Ints rhs_dimensions, Contraction *contraction) {
  const Tensor *lhs = &setup->operands[ARRAY_LHS];
  const Tensor *rhs = &setup->operands[ARRAY_RHS];
  int64_t elements = 1;
  for (int i = 0; i < lhs_dimensions.count; i++) {
    Index index = {
        .role = role,
        .size = lhs->shape.dims[lhs_dimensions.at[i]],
        .strides = {lhs->strides[lhs_dimensions.at[i]], rhs->strides[rhs_dimensions.at[i]],
                    role == ROLE_BATCH ? setup->results[0].strides[i] : 0},
    };
    ARENA_APPEND(setup->arena, contraction->indices, contraction->index_count, index);
    elements *= index.size;
  }
  return elements;
}

static Status *prepare_dot(KernelSetup *setup) {
  const Dot *dot = &setup->op->attributes.dot;
  Contraction contraction = {
      .types = {setup->operands[0].shape.type, setup->operands[1].shape.type,
                setup->results[0].shape.type},
  };
  add_paired_indices(setup, ROLE_BATCH, dot->lhs_batch, dot->rhs_batch, &contraction);
  int64_t rows =
      add_free_indices(setup, ARRAY_LHS, dot->lhs_batch, dot->lhs_contracting, &contraction);
  int64_t columns =
      add_free_indices(setup, ARRAY_RHS, dot->rhs_batch, dot->rhs_contracting, &contraction);
  int64_t depth = add_paired_indices(setup, ROLE_DEPTH, dot->lhs_contracting, dot->rhs_contracting,
                                     &contraction);
  // A TPU multiplies by a vector, or without summing, in its vector unit.
  bool uses_mxu = rows > 1 && columns > 1 && depth > 1;
  TRY(arithmetic_choose(setup, dot->precision, dot->algorithm, uses_mxu, &contraction.arithmetic));
  setup->state = product_plan(setup->arena, &contraction);
  return NULL;
}

static Status *run_dot(const KernelCall *call) {
  return product_run(call->state, call);
}

const Kernel dot_kernel = {.traits = KERNEL_STRIDED, .prepare = prepare_dot, .run = run_dot};
