// The contract between the planner and the code that runs an op.
//
// A kernel is prepared once for each use in a plan, and then run any number of times, from several
// threads at once. Its op has been checked, so it trusts shapes and attributes; it never trusts
// data, such as indices. The planner drops an op whose results are all empty, but some operands or
// results may still be.
//
// Results must not depend on the number of threads: split work by shape alone.
#pragma once

#include <stdatomic.h>

#include "base/pool.h"
#include "simulator/kernels/options.h"
#include "simulator/program/ir.h"

typedef enum Numerics {
  NUMERICS_TPU,    // Products in bf16 passes; subnormals flushed, by the thread's mode.
  NUMERICS_EXACT,  // The StableHLO specification.
} Numerics;

// An array in memory, aligned for its element type.
typedef struct Tensor {
  Shape shape;
  const int64_t *strides;  // In elements. Unless the tensor is dense they may be 0 or negative.
  void *data;              // Of the element whose indices are all 0. NULL while preparing.
} Tensor;

// Whether the tensor is row-major without gaps. Strides of dimensions of size 1 do not count.
bool tensor_is_dense(const Tensor *tensor);

// Copies between tensors of the same shape, which do not overlap.
void tensor_copy(const Tensor *target, const Tensor *source);

typedef enum LineupKind {
  LINEUP_REPLICAS,  // Each device is an instance. A program for one device is one replica.
  LINEUP_GLOBAL,    // One instance computes the whole arrays of a sharded program.
  LINEUP_MANUAL,    // The instances of a shard_map's body.
} LineupKind;

// A plan runs as some number of instances, each standing for devices that would compute the same.
typedef struct Lineup {
  LineupKind kind;
  int device_count;
  int instance_count;
  const int *instance_of;  // For each device.
  const int *device_of;    // For each instance, the first of its devices.
} Lineup;

typedef struct KernelSetup {
  Arena *arena;  // Guarded, and as long-lived as the plan. Use arena_defer() for library objects.
  const Op *op;  // For its attributes, regions and counts. Take shapes from the tensors.
  Numerics numerics;
  KernelOptions options;
  const Lineup *lineup;
  const Tensor *operands;
  const Tensor *results;
  // Set by prepare(). A kernel of the planner's own may find a state to begin with.
  const void *state;
  size_t scratch_bytes;
} KernelSetup;

// How a running program reaches its host. Both calls block until the host has answered.
typedef struct Host {
  Status *(*send)(void *context, int device, int64_t channel, Shape shape, const void *data);
  Status *(*receive)(void *context, int device, int64_t channel, Shape shape, void *data);
  void *context;
} Host;

// What one instance's kernels share during a run.
typedef struct Runtime {
  Pool *pool;  // For pool_for(); NULL in the sync executor.
  int device;
  uint64_t seed;   // Of the stateful rng op: differs between runs and between instances.
  uint64_t draws;  // How many rng ops have run. Each adds one.
  const Host *host;
  const atomic_bool *cancelled;
} Runtime;

// A kernel may then leave its results unfinished, since the run fails.
static inline bool runtime_is_cancelled(const Runtime *runtime) {
  return runtime->cancelled && atomic_load_explicit(runtime->cancelled, memory_order_relaxed);
}

typedef struct KernelCall {
  const Op *op;
  const void *state;
  const Tensor *operands;  // Laid out as they were when the kernel was prepared. Read-only.
  const Tensor *results;   // Dense, and row-major unless KERNEL_ANY_ORDER.
  void *scratch;           // Uninitialised, and aligned to 64 bytes.
  Runtime *runtime;
} KernelCall;

typedef enum KernelTrait {
  // Operands may have any strides. Otherwise the planner makes them dense.
  KERNEL_STRIDED = 1,
  // Result i starts out holding operand i, which the kernel then reads only through the result.
  // The planner avoids the copy where the operand is not needed again.
  KERNEL_UPDATES = 2,
  // A result may share its memory with a dense operand of the same count and size of elements, so
  // the kernel reads all operands at an index before it writes any result there. The totals and
  // the initial values of a reduction never share.
  KERNEL_IN_PLACE = 4,
  // Runs even if nothing uses its results.
  KERNEL_HAS_EFFECTS = 8,
  // Its one result may be dense in any order of its dimensions, which saves transposing it.
  KERNEL_ANY_ORDER = 16,
} KernelTrait;

typedef struct Kernel {
  unsigned traits;
  // May be NULL. Refuses what is unsupported here, with STATUS_UNIMPLEMENTED, and not in run().
  // The caller adds the op's name and source line to an error from either.
  Status *(*prepare)(KernelSetup *setup);
  Status *(*run)(const KernelCall *call);
  // In place of run(), for a collective: called once, with the call of each instance in order.
  Status *(*run_together)(const KernelCall *calls, int instance_count);
} Kernel;

// Each is defined in the file of its family, and named in ops.def.
#define OP(code, stablehlo, hlo, attributes, operands, types, check, cost, kernel) \
  extern const Kernel kernel##_kernel;
#include "simulator/program/ops.def"
#undef OP
