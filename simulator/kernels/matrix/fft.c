// The fft op through FFTW. Every type is transformed in double precision, and rounded once.
#include <fftw3.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/elementwise/convert.h"
#include "simulator/kernels/kernel.h"

enum { ELEMENTS_PER_PART = 16 * 1024 };

// What one transform reads or writes.
typedef struct Signal {
  ElementType type;
  ElementType wide_type;
  int64_t elements;
} Signal;

typedef struct Transform {
  const Fft *fft;
  Signal input;
  Signal output;
  fftw_iodim64 *dims;
  double length;
  int64_t count;
  int64_t count_per_part;
  fftw_plan plan;  // Made by the first run, once the arrays are known to fit in memory.
} Transform;

// FFTW runs plans on any thread, but makes and destroys them on one at a time.
static pthread_mutex_t planner_mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock_planner(void) {
  pthread_mutex_lock(&planner_mutex);
}

static void unlock_planner(void) {
  pthread_mutex_unlock(&planner_mutex);
}

static void guard_forks(void) {
  pthread_atfork(lock_planner, unlock_planner, unlock_planner);
}

static void destroy_plan(void *argument) {
  Transform *transform = argument;
  lock_planner();
  if (transform->plan) fftw_destroy_plan(transform->plan);
  unlock_planner();
}

// An estimated plan, unlike a measured one, is the same every time.
static fftw_plan make_plan(const Transform *transform, void *input, void *output) {
  int rank = transform->fft->lengths.count;
  const fftw_iodim64 *dims = transform->dims;
  FftKind kind = transform->fft->kind;
  if (kind == FFT_REAL) {
    return fftw_plan_guru64_dft_r2c(rank, dims, 0, NULL, input, output, FFTW_ESTIMATE);
  }
  if (kind == FFT_INVERSE_REAL) {
    return fftw_plan_guru64_dft_c2r(rank, dims, 0, NULL, input, output, FFTW_ESTIMATE);
  }
  int sign = kind == FFT_FORWARD ? FFTW_FORWARD : FFTW_BACKWARD;
  return fftw_plan_guru64_dft(rank, dims, 0, NULL, input, output, sign, FFTW_ESTIMATE);
}

static void execute(const Transform *transform, fftw_plan plan, void *input, double *output) {
  FftKind kind = transform->fft->kind;
  if (kind == FFT_REAL) {
    fftw_execute_dft_r2c(plan, input, (fftw_complex *)output);
  } else if (kind == FFT_INVERSE_REAL) {
    fftw_execute_dft_c2r(plan, input, output);
  } else {
    fftw_execute_dft(plan, input, (fftw_complex *)output);
  }
  if (kind == FFT_FORWARD || kind == FFT_REAL) return;
  int64_t reals = transform->output.elements * (kind == FFT_INVERSE ? 2 : 1);
  for (int64_t i = 0; i < reals; i++) {
    output[i] /= transform->length;
  }
}

static size_t buffer_bytes(const Signal *signal) {
  return align_up(signal->elements * type_bytes(signal->wide_type), POOL_SCRATCH_ALIGNMENT);
}

static char *signal_at(const Signal *signal, const Tensor *tensor, int64_t index) {
  return (char *)tensor->data + index * signal->elements * type_bytes(signal->type);
}

static Status *transform_part(void *context, int64_t part, UNUSED void *scratch) {
  const KernelCall *call = context;
  Transform *transform = (Transform *)call->state;
  const Signal *input = &transform->input;
  const Signal *output = &transform->output;
  // A signal may be very long, and a thread would keep its scratch.
  char *before = aligned_alloc(POOL_SCRATCH_ALIGNMENT, buffer_bytes(input) + buffer_bytes(output));
  if (!before) return status_out_of_memory();
  double *after = (double *)(before + buffer_bytes(input));
  lock_planner();
  if (!transform->plan) transform->plan = make_plan(transform, before, after);
  fftw_plan plan = transform->plan;
  unlock_planner();
  int64_t end = min_i64((part + 1) * transform->count_per_part, transform->count);
  for (int64_t i = part * transform->count_per_part; plan && i < end; i++) {
    convert_elements(input->wide_type, before, input->type, signal_at(input, call->operands, i),
                     input->elements);
    execute(transform, plan, before, after);
    convert_elements(output->type, signal_at(output, call->results, i), output->wide_type, after,
                     output->elements);
  }
  free(before);
  if (plan) return NULL;
  return status_new(STATUS_INTERNAL, "FFTW has no plan for %s", SHAPE_TEXT(call->operands->shape));
}

static Status *run_fft(const KernelCall *call) {
  const Transform *transform = call->state;
  if (transform->input.elements == 0) {
    memset(call->results->data, 0, shape_bytes(call->results->shape));
    return NULL;
  }
  return pool_for(call->runtime->pool, divide_up(transform->count, transform->count_per_part), 0,
                  transform_part, (void *)call);
}

static Signal signal_of(ElementType type) {
  return (Signal){type, type_is(type, CLASS_COMPLEX) ? TYPE_C128 : TYPE_F64, 1};
}

static Status *prepare_fft(KernelSetup *setup) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, guard_forks);
  const Fft *fft = &setup->op->attributes.fft;
  Shape input = setup->operands[0].shape;
  Shape output = setup->results[0].shape;
  Transform *transform = ARENA_NEW(setup->arena, Transform);
  *transform = (Transform){
      .fft = fft,
      .input = signal_of(input.type),
      .output = signal_of(output.type),
      .dims = ARENA_ARRAY(setup->arena, fftw_iodim64, fft->lengths.count),
      .length = 1,
  };
  int first = input.rank - fft->lengths.count;
  for (int i = fft->lengths.count - 1; i >= 0; i--) {
    int64_t length = (fft->kind == FFT_INVERSE_REAL ? output : input).dims[first + i];
    transform->dims[i] =
        (fftw_iodim64){length, transform->input.elements, transform->output.elements};
    transform->input.elements *= input.dims[first + i];
    transform->output.elements *= output.dims[first + i];
    transform->length *= (double)length;
  }
  transform->count = shape_elements(output) / transform->output.elements;
  transform->count_per_part = divide_up(ELEMENTS_PER_PART, transform->output.elements);
  arena_defer(setup->arena, destroy_plan, transform);
  setup->state = transform;
  return NULL;
}

const Kernel fft_kernel = {.prepare = prepare_fft, .run = run_fft};
