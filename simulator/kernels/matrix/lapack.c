// Moves matrices between our layout and LAPACK's, and keeps OpenBLAS to one thread.
#include "simulator/kernels/matrix/lapack.h"

#include <cblas.h>
#include <omp.h>
#include <pthread.h>

#include "base/arithmetic.h"
#include "driver/strided.h"
#include "simulator/kernels/elementwise/convert.h"
#include "simulator/kernels/scratch.h"

// LAPACK counts in 32 bits, and the largest workspace is a little over two matrices.
enum { MAX_MATRIX_ELEMENTS = 1000 * 1000 * 1000 };

// One step's share of an operand or result. A vector is a column.
typedef struct Slot {
  ElementType type;
  ElementType wide_type;
  int64_t dims[2];
  size_t offset;  // In the scratch.
} Slot;

typedef struct Batch {
  const Routine *routine;
  Problem problem;
  int64_t count;
  Slot results[3];
  Slot other_operand;
  size_t staging_offset;
  size_t work_offset;
} Batch;

static int64_t slot_elements(const Slot *slot) {
  return slot->dims[0] * slot->dims[1];
}

static Status *reserve_slot(KernelSetup *setup, Shape shape, bool is_matrix, Slot *slot) {
  const int64_t *last = &shape.dims[shape.rank - 1];
  *slot = (Slot){
      .type = shape.type,
      .wide_type = type_bytes(shape.type) < sizeof(float) ? TYPE_F32 : shape.type,
      .dims = {is_matrix ? last[-1] : *last, is_matrix ? *last : 1},
  };
  if (max_i64(slot->dims[0], 1) * max_i64(slot->dims[1], 1) > MAX_MATRIX_ELEMENTS) {
    return status_new(STATUS_UNIMPLEMENTED,
                      "%s is too large for LAPACK; use matrices of at most %d elements",
                      SHAPE_TEXT(shape), MAX_MATRIX_ELEMENTS);
  }
  slot->offset =
      scratch_reserve(&setup->scratch_bytes, slot_elements(slot) * type_bytes(slot->wide_type));
  return NULL;
}

Status *lapack_prepare(KernelSetup *setup, const Routine *routine) {
  Batch *batch = ARENA_NEW(setup->arena, Batch);
  setup->state = batch;
  batch->routine = routine;
  Shape batch_shape = setup->results[0].shape;
  batch_shape.rank -= 2;
  batch->count = shape_elements(batch_shape);
  for (int i = 0; i < setup->op->result_count; i++) {
    TRY(reserve_slot(setup, setup->results[i].shape, i == 0, &batch->results[i]));
  }
  if (setup->op->operand_count > 1) {
    TRY(reserve_slot(setup, setup->operands[!routine->overwritten_operand].shape,
                     routine->other_is_matrix, &batch->other_operand));
  }
  const Slot *matrix = &batch->results[0];
  batch->problem = (Problem){
      .op = setup->op,
      .type = matrix->wide_type,
      .rows = (int)matrix->dims[0],
      .columns = (int)matrix->dims[1],
      .tau_count = (int)batch->other_operand.dims[0],
  };
  if (matrix->type != matrix->wide_type) {
    int64_t elements = max_i64(slot_elements(matrix), slot_elements(&batch->other_operand));
    batch->staging_offset = scratch_reserve(&setup->scratch_bytes, elements * sizeof(float));
  }
  if (routine->work_bytes) {
    batch->work_offset =
        scratch_reserve(&setup->scratch_bytes, routine->work_bytes(&batch->problem));
  }
  return NULL;
}

static void load_slot(const KernelCall *call, const Slot *slot, const Tensor *tensor,
                      int64_t step) {
  const Batch *batch = call->state;
  int64_t elements = slot_elements(slot);
  if (elements == 0) return;
  const char *source = (char *)tensor->data + step * elements * type_bytes(slot->type);
  if (slot->type != slot->wide_type) {
    char *staging = (char *)call->scratch + batch->staging_offset;
    convert_elements(slot->wide_type, staging, slot->type, source, elements);
    source = staging;
  }
  size_t width = type_bytes(slot->wide_type);
  strided_copy(2, slot->dims, width, width, (char *)call->scratch + slot->offset,
               (int64_t[]){1, slot->dims[0]}, source, (int64_t[]){slot->dims[1], 1});
}

static void store_slot(const KernelCall *call, const Slot *slot, const Tensor *tensor,
                       int64_t step) {
  const Batch *batch = call->state;
  int64_t elements = slot_elements(slot);
  if (elements == 0) return;
  char *target = (char *)tensor->data + step * elements * type_bytes(slot->type);
  char *staging = (char *)call->scratch + batch->staging_offset;
  bool narrows = slot->type != slot->wide_type;
  size_t width = type_bytes(slot->wide_type);
  strided_copy(2, slot->dims, width, width, narrows ? staging : target,
               (int64_t[]){slot->dims[1], 1}, (char *)call->scratch + slot->offset,
               (int64_t[]){1, slot->dims[0]});
  if (narrows) convert_elements(slot->type, target, slot->wide_type, staging, elements);
}

static void solve_batch(const KernelCall *call) {
  const Batch *batch = call->state;
  char *scratch = call->scratch;
  Problem problem = batch->problem;
  for (int i = 0; i < call->op->result_count; i++) {
    problem.results[i] = scratch + batch->results[i].offset;
  }
  problem.other_operand = scratch + batch->other_operand.offset;
  problem.work = scratch + batch->work_offset;
  int overwritten = batch->routine->overwritten_operand;
  for (int64_t step = 0; step < batch->count; step++) {
    load_slot(call, &batch->results[0], &call->operands[overwritten], step);
    if (call->op->operand_count > 1) {
      load_slot(call, &batch->other_operand, &call->operands[!overwritten], step);
    }
    batch->routine->solve(&problem);
    for (int i = 0; i < call->op->result_count; i++) {
      store_slot(call, &batch->results[i], &call->results[i], step);
    }
  }
}

// Debian's serial OpenBLAS hands out its buffers without a lock, and its threaded ones keep their
// number of threads for the whole process. Either way, one caller at a time.
static pthread_mutex_t openblas_mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock_openblas(void) {
  pthread_mutex_lock(&openblas_mutex);
}

static void unlock_openblas(void) {
  pthread_mutex_unlock(&openblas_mutex);
}

static void guard_forks(void) {
  pthread_atfork(lock_openblas, unlock_openblas, unlock_openblas);
}

Status *lapack_run(const KernelCall *call) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, guard_forks);
  lock_openblas();
  // An OpenBLAS that uses OpenMP passes its number on to the calling thread's.
  int openmp_threads = omp_get_max_threads();
  int openblas_threads = openblas_get_num_threads();
  openblas_set_num_threads(1);
  solve_batch(call);
  openblas_set_num_threads(openblas_threads);
  omp_set_num_threads(openmp_threads);
  unlock_openblas();
  return NULL;
}
