// Checks of control flow, tokens, and ops that we only describe.
#include "simulator/program/check.h"

Status *check_identity(const Op *op) {
  TRY(expect_results_and_regions(op, op->operand_count, 0));
  return expect_shapes("result", op->results, op->operands, op->result_count);
}

Status *check_after_all(const Op *op) {
  for (int i = 0; i < op->operand_count; i++) {
    TRY(expect_operand(op, i, scalar_shape(TYPE_TOKEN)));
  }
  return expect_only_result(op, scalar_shape(TYPE_TOKEN));
}

static Status *expect_takes(const Region *region, Value *const *arguments, int count) {
  TRY(expect_count("region parameters", region->parameter_count, count));
  return expect_shapes("region parameter", region->parameters, arguments, count);
}

static Status *expect_gives_results(const Op *op, const Region *region) {
  TRY(expect_count("region results", region->result_count, op->result_count));
  return expect_shapes("region result", region->results, op->results, op->result_count);
}

Status *check_call(const Op *op) {
  TRY(expect_count("regions", op->region_count, 1));
  TRY(expect_takes(op->regions[0], op->operands, op->operand_count));
  return expect_gives_results(op, op->regions[0]);
}

Status *check_while(const Op *op) {
  TRY(expect_results_and_regions(op, op->operand_count, 2));
  TRY(expect_shapes("result", op->results, op->operands, op->result_count));
  const Region *condition = op->regions[0];
  const Region *body = op->regions[1];
  TRY(status_wrap(expect_takes(condition, op->operands, op->operand_count), "condition"));
  REQUIRE(condition->result_count == 1 &&
              shape_equal(condition->results[0]->shape, scalar_shape(TYPE_PRED)),
          "the condition must give one pred[]");
  TRY(status_wrap(expect_takes(body, op->operands, op->operand_count), "body"));
  return status_wrap(expect_gives_results(op, body), "body");
}

Status *check_case(const Op *op) {
  REQUIRE(op->operand_count > 0 && op->region_count > 0, "it needs an index and a branch");
  bool is_if = operand_shape(op, 0).type == TYPE_PRED;
  TRY(expect_operand(op, 0, scalar_shape(is_if ? TYPE_PRED : TYPE_S32)));
  if (is_if) TRY(expect_count("branches", op->region_count, 2));
  int used = 1;
  for (int i = 0; i < op->region_count; i++) {
    const Region *branch = op->regions[i];
    int count = branch->parameter_count;
    REQUIRE(count <= op->operand_count - used, "branch %d has too few arguments", i);
    TRY(status_wrap(expect_takes(branch, op->operands + used, count), "branch %d", i));
    TRY(status_wrap(expect_gives_results(op, branch), "branch %d", i));
    used += count;
  }
  return expect_count("operands", op->operand_count, used);
}

Status *check_send_to_host(const Op *op) {
  TRY(expect_operand(op, 1, scalar_shape(TYPE_TOKEN)));
  return expect_only_result(op, scalar_shape(TYPE_TOKEN));
}

Status *check_receive_from_host(const Op *op) {
  TRY(expect_results_and_regions(op, 2, 0));
  REQUIRE(result_shape(op, 0).type != TYPE_TOKEN, "it must receive an array");
  return expect_result(op, 1, scalar_shape(TYPE_TOKEN));
}

Status *check_internal(UNUSED const Op *op) {
  return status_new(STATUS_INVALID_ARGUMENT, "only the planner may make this op");
}

Status *check_anything(UNUSED const Op *op) {
  return NULL;
}
