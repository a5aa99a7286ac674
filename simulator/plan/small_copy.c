// Writes copies of a few adjacent elements as instructions, which cost far less than a kernel.
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/indexing/offsets.h"
#include "simulator/kernels/planned.h"
#include "simulator/plan/code.h"

enum {
  MOST_COPIED_BYTES = 32 << 10,
  MOST_MOVING_AXES = 2,
};

static void move(void *target, const void *source, size_t bytes) {
  if (bytes == sizeof(uint32_t)) {
    memmove(target, source, sizeof(uint32_t));
  } else {
    memmove(target, source, bytes);
  }
}

static const Instruction *copy(const Instruction *at) {
  move(at->out, at->operands[0], at->number);
  return at[1].run(at + 1);
}

static void add_copy(Plan *plan, const View *target, const View *source) {
  code_add(plan, (PlannedInstruction){copy,
                                      address_of(target),
                                      {address_of(source)},
                                      .number = (int64_t)shape_bytes(source->shape)});
}

static bool is_small_and_dense(const View *view) {
  return shape_bytes(view->shape) <= MOST_COPIED_BYTES && view_is_dense(view);
}

static bool add_concatenation(Plan *plan, const Step *step) {
  View target = step->results[0];
  bool fits = is_small_and_dense(&target);
  for (int i = 0; i < step->op->attributes.dimension; i++) {
    fits &= target.shape.dims[i] == 1;
  }
  for (int i = 0; i < step->operand_count; i++) {
    fits &= view_is_dense(&step->operands[i]);
  }
  for (int i = 0; fits && i < step->operand_count; i++) {
    add_copy(plan, &target, &step->operands[i]);
    target.offset += shape_elements(step->operands[i].shape);
  }
  return fits;
}

// A block without gaps that a dynamic slice or update moves about in an array.
typedef struct Slab {
  size_t bytes;
  int axis_count;
  struct {
    ElementType index_type;
    int64_t last_start;
    int64_t stride;  // In bytes.
  } axes[MOST_MOVING_AXES];
} Slab;

static int64_t slab_offset(const Instruction *at) {
  const Slab *slab = at->detail;
  int64_t offset = 0;
  for (int i = 0; i < slab->axis_count; i++) {
    int64_t start = index_at(slab->axes[i].index_type, at->operands[1 + i], 0);
    offset += clamp_i64(start, 0, slab->axes[i].last_start) * slab->axes[i].stride;
  }
  return offset;
}

static const Instruction *read_slab(const Instruction *at) {
  move(at->out, (const char *)at->operands[0] + slab_offset(at), ((const Slab *)at->detail)->bytes);
  return at[1].run(at + 1);
}

static const Instruction *write_slab(const Instruction *at) {
  move((char *)at->out + slab_offset(at), at->operands[0], ((const Slab *)at->detail)->bytes);
  return at[1].run(at + 1);
}

static bool add_slab(Plan *plan, const Step *step, bool writes) {
  const View *whole = &step->operands[0];
  const View *block = writes ? &step->operands[1] : &step->results[0];
  const View *starts = &step->operands[1 + writes];
  View in_place = {block->shape, whole->strides};
  if (!is_small_and_dense(block) || !view_is_dense(&in_place)) return false;
  Slab slab = {shape_bytes(block->shape)};
  PlannedInstruction instruction = {writes ? write_slab : read_slab,
                                    address_of(step->results),
                                    {address_of(&step->operands[writes])}};
  for (int i = 0; i < whole->shape.rank; i++) {
    if (block->shape.dims[i] == whole->shape.dims[i]) continue;
    if (slab.axis_count == MOST_MOVING_AXES) return false;
    slab.axes[slab.axis_count].index_type = starts[i].shape.type;
    slab.axes[slab.axis_count].last_start = whole->shape.dims[i] - block->shape.dims[i];
    slab.axes[slab.axis_count].stride = whole->strides[i] * (int64_t)type_bytes(whole->shape.type);
    instruction.operands[++slab.axis_count] = address_of(&starts[i]);
  }
  instruction.detail = arena_copy(&plan->arena, &slab, 1, sizeof slab);
  code_add(plan, instruction);
  return true;
}

bool small_add_copy(Plan *plan, const Step *step) {
  const Kernel *kernel = step->kernel;
  if (kernel == &concatenate_kernel) return add_concatenation(plan, step);
  if (kernel == &dynamic_slice_kernel) return add_slab(plan, step, false);
  if (kernel == &dynamic_update_slice_kernel) return add_slab(plan, step, true);
  if (kernel != &copy_kernel || !is_small_and_dense(step->operands)) return false;
  add_copy(plan, step->results, step->operands);
  return true;
}
