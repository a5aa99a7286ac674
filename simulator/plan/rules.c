// The table of rules. An op needs a row only if the usual rule of its kind does not suit it.
#include "simulator/plan/rules.h"

#include "simulator/program/op_name.h"

static const OpRule usual_elementwise = {lower_elementwise, MOBILITY_COMPUTED};
static const OpRule usual_kernel = {lower_kernel, MOBILITY_NONE};

static const OpRule rules[OP_COUNT] = {
    [OP_ABS] = {lower_elementwise, MOBILITY_COMPUTED, .is_cheap = true},
    [OP_ADD] = {lower_elementwise, MOBILITY_COMPUTED, .is_cheap = true},
    [OP_AND] = {lower_elementwise, MOBILITY_COMPUTED, .is_cheap = true},
    [OP_COMPARE] = {lower_elementwise, MOBILITY_COMPUTED, .is_cheap = true},
    [OP_CONVERT] = {lower_elementwise, MOBILITY_COMPUTED, .is_cheap = true},
    [OP_MAXIMUM] = {lower_elementwise, MOBILITY_COMPUTED, .is_cheap = true},
    [OP_MINIMUM] = {lower_elementwise, MOBILITY_COMPUTED, .is_cheap = true},
    [OP_MULTIPLY] = {lower_elementwise, MOBILITY_COMPUTED, .is_cheap = true},
    [OP_NEGATE] = {lower_elementwise, MOBILITY_COMPUTED, .is_cheap = true},
    [OP_NOT] = {lower_elementwise, MOBILITY_COMPUTED, .is_cheap = true},
    [OP_OR] = {lower_elementwise, MOBILITY_COMPUTED, .is_cheap = true},
    [OP_SELECT] = {lower_elementwise, MOBILITY_COMPUTED, .is_cheap = true},
    [OP_SUBTRACT] = {lower_elementwise, MOBILITY_COMPUTED, .is_cheap = true},

    [OP_CONSTANT] = {lower_constant, MOBILITY_FREE},
    [OP_IOTA] = {lower_iota, MOBILITY_FREE, .is_cheap = true},
    [OP_BROADCAST] = {lower_view, MOBILITY_FREE},
    [OP_RESHAPE] = {lower_view, MOBILITY_FREE},
    [OP_REVERSE] = {lower_view, MOBILITY_FREE},
    [OP_SLICE] = {lower_view, MOBILITY_FREE},
    [OP_TRANSPOSE] = {lower_view, MOBILITY_FREE},
    [OP_IDENTITY] = {lower_identity, MOBILITY_NONE},

    [OP_MAP] = {lower_map, MOBILITY_NONE},
    [OP_REDUCE] = {lower_reduce, MOBILITY_COMPUTED},
    [OP_DOT] = {lower_product, MOBILITY_COMPUTED},
    [OP_CONCATENATE] = {lower_kernel, MOBILITY_COMPUTED},
    [OP_CONVOLUTION] = {lower_kernel, MOBILITY_COMPUTED},
    [OP_DYNAMIC_SLICE] = {lower_kernel, MOBILITY_COMPUTED},
    [OP_GATHER] = {lower_kernel, MOBILITY_COMPUTED},
    [OP_PAD] = {lower_kernel, MOBILITY_COMPUTED},
};

// The names in ops.def that stand for no kernel.
const Kernel elementwise_kernel = {0};
const Kernel planned_kernel = {0};
const Kernel unsupported_kernel = {0};

static const struct {
  const Kernel *kernel;
  AttributeKind attributes;
} columns[OP_COUNT] = {
#define OP(code, stablehlo, hlo, attributes, operands, types, check, cost, kernel) \
  [OP_##code] = {&kernel##_kernel, ATTRIBUTES_##attributes},
#include "simulator/program/ops.def"
#undef OP
};

OpRule op_rule(OpCode code) {
  OpRule rule = rules[code];
  if (!rule.lower) rule = op_is_elementwise(code) ? usual_elementwise : usual_kernel;
  rule.kernel = columns[code].kernel;
  rule.attributes = columns[code].attributes;
  return rule;
}
