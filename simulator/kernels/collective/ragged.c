// The ragged all-to-all, whose sizes and offsets are data.
#include <inttypes.h>
#include <string.h>

#include "simulator/kernels/collective/team.h"

// The operands.
enum { INPUT, OUTPUT, INPUT_OFFSETS, SEND_SIZES, OUTPUT_OFFSETS, RECEIVE_SIZES };

static Status *prepare_ragged(KernelSetup *setup) {
  Team *team = NULL;
  TRY(team_form(setup, &setup->op->attributes.collective, true, &team));
  int64_t slices = setup->operands[SEND_SIZES].shape.dims[0];
  for (int i = 0; i < team->group_count; i++) {
    if (slices % team->groups[i].count == 0) continue;
    return status_new(STATUS_INVALID_ARGUMENT,
                      "%" PRId64 " slices cannot be shared equally among %d devices", slices,
                      team->groups[i].count);
  }
  return NULL;
}

static int64_t listed(const KernelCall *call, int list, int64_t index) {
  return element_as_integer(call->operands[list].shape.type, call->operands[list].data, index);
}

static bool has_rows(const Tensor *array, int64_t first, int64_t count) {
  return first >= 0 && first <= array->shape.dims[0] - count;
}

// The sender's slice `sent` is the receiver's slice `received`.
static Status *send_slice(const KernelCall *from, int64_t sent, const KernelCall *to,
                          int64_t received) {
  int64_t count = listed(from, SEND_SIZES, sent);
  int64_t source = listed(from, INPUT_OFFSETS, sent);
  int64_t target = listed(from, OUTPUT_OFFSETS, sent);
  const Tensor *input = &from->operands[INPUT];
  if (count != listed(to, RECEIVE_SIZES, received)) {
    return status_new(STATUS_INVALID_ARGUMENT,
                      "device %d sends %" PRId64 " rows to device %d, which expects %" PRId64,
                      from->runtime->device, count, to->runtime->device,
                      listed(to, RECEIVE_SIZES, received));
  }
  if (count == 0) return NULL;
  if (count < 0 || !has_rows(input, source, count) || !has_rows(to->results, target, count)) {
    return status_new(STATUS_OUT_OF_RANGE,
                      "device %d sends %" PRId64 " rows from row %" PRId64 " of %s to row %" PRId64
                      " of %s on device %d",
                      from->runtime->device, count, source, SHAPE_TEXT(input->shape), target,
                      SHAPE_TEXT(to->results->shape), to->runtime->device);
  }
  size_t row = shape_bytes(input->shape) / input->shape.dims[0];
  memcpy((char *)to->results->data + target * row, (const char *)input->data + source * row,
         count * row);
  return NULL;
}

static Status *run_ragged(const KernelCall *calls, int instance_count) {
  const Team *team = calls->state;
  for (int i = 0; i < instance_count; i++) {
    tensor_copy(calls[i].results, &calls[i].operands[OUTPUT]);
  }
  int64_t slices = calls->operands[SEND_SIZES].shape.dims[0];
  for (const Ints *group = team->groups; group < team->groups + team->group_count; group++) {
    int64_t each = slices / group->count;
    for (int from = 0; from < group->count; from++) {
      for (int64_t i = 0; i < slices; i++) {
        TRY(send_slice(&calls[group->at[from]], i, &calls[group->at[i / each]],
                       from * each + i % each));
      }
    }
  }
  return NULL;
}

const Kernel ragged_all_to_all_kernel = {.prepare = prepare_ragged, .run_together = run_ragged};
