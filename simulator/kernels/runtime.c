// Ops that reach outside the program: a device's number, and transfers with the host.
#include "base/float_mode.h"
#include "simulator/kernels/kernel.h"

// The state is set if the op's number is the device's. The other kind of number is always 0.
static Status *prepare_device_id(KernelSetup *setup) {
  bool counts_replicas = setup->op->code == OP_REPLICA_ID;
  if (!counts_replicas && setup->lineup->kind == LINEUP_GLOBAL) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "a sharded program may use it only inside shard_map");
  }
  if (counts_replicas == (setup->lineup->kind == LINEUP_REPLICAS)) setup->state = setup->op;
  return NULL;
}

static Status *run_device_id(const KernelCall *call) {
  *(uint32_t *)call->results->data = call->state ? call->runtime->device : 0;
  return NULL;
}

const Kernel replica_id_kernel = {.prepare = prepare_device_id, .run = run_device_id};
const Kernel partition_id_kernel = {.prepare = prepare_device_id, .run = run_device_id};

// The state is set if the program names the device, which the one instance then acts for.
static Status *prepare_transfer(KernelSetup *setup) {
  if (setup->lineup->kind == LINEUP_GLOBAL) setup->state = setup->op;
  return NULL;
}

static Status *run_transfer(const KernelCall *call) {
  const Host *host = call->runtime->host;
  if (!host) {
    return status_new(STATUS_FAILED_PRECONDITION,
                      "only a launch can reach the host; an execute has no channel for it");
  }
  bool sends = call->op->code == OP_SEND_TO_HOST;
  const Tensor *array = sends ? call->operands : call->results;
  int device = call->state ? call->op->attributes.host_device : call->runtime->device;
  int64_t channel = call->op->attributes.channel;
  // The user's callback may run on this thread, and must not see the TPU's arithmetic.
  FloatMode mode = float_mode_get();
  float_mode_set(float_mode_standard(false));
  Status *status = sends ? host->send(host->context, device, channel, array->shape, array->data)
                         : host->receive(host->context, device, channel, array->shape, array->data);
  float_mode_set(mode);
  return status;
}

const Kernel send_to_host_kernel = {
    .traits = KERNEL_HAS_EFFECTS, .prepare = prepare_transfer, .run = run_transfer};
const Kernel receive_from_host_kernel = {
    .traits = KERNEL_HAS_EFFECTS, .prepare = prepare_transfer, .run = run_transfer};
