// Ops that reach outside the program: a device's number, and transfers with the host.
#include "base/float_mode.h"
#include "simulator/kernels/kernel.h"

static Status *run_replica_id(const KernelCall *call) {
  *(uint32_t *)call->results->data = call->runtime->replica;
  return NULL;
}

const Kernel replica_id_kernel = {.run = run_replica_id};

// Programs have one partition.
static Status *run_partition_id(const KernelCall *call) {
  *(uint32_t *)call->results->data = 0;
  return NULL;
}

const Kernel partition_id_kernel = {.run = run_partition_id};

static Status *run_transfer(const KernelCall *call) {
  const Host *host = call->runtime->host;
  if (!host) {
    return status_new(STATUS_FAILED_PRECONDITION,
                      "only a launch can reach the host; an execute has no channel for it");
  }
  bool sends = call->op->code == OP_SEND_TO_HOST;
  const Tensor *array = sends ? call->operands : call->results;
  int replica = call->runtime->replica;
  int64_t channel = call->op->attributes.channel;
  // The user's callback may run on this thread, and must not see the TPU's arithmetic.
  FloatMode mode = float_mode_get();
  float_mode_set(float_mode_standard(false));
  Status *status = sends
                       ? host->send(host->context, replica, channel, array->shape, array->data)
                       : host->receive(host->context, replica, channel, array->shape, array->data);
  float_mode_set(mode);
  return status;
}

const Kernel send_to_host_kernel = {.traits = KERNEL_HAS_EFFECTS, .run = run_transfer};
const Kernel receive_from_host_kernel = {.traits = KERNEL_HAS_EFFECTS, .run = run_transfer};
