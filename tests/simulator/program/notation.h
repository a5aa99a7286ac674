// Shapes and op signatures as text, so that a case fits on a line.
#pragma once

#include "tests/support/builder.h"

// Reads "f32[2,3]" and the spaces after it, and moves `*text` on.
Shape parse_shape(const char **text);

// A function that applies one op to its parameters. The signature lists the op's operands, then its
// results, then the signature of each region: "f32[4] f32[] -> f32[] {f32[] f32[] -> f32[]}".
// A region's results come from an unknown op.
Region *parse_function(OpCode code, const char *signature, OpAttributes attributes);

#define FUNCTION(code, signature, ...) \
  parse_function(OP_##code, signature, (OpAttributes){__VA_ARGS__})

// Each dimension is {size, stride, low padding, high padding, window dilation, base dilation}.
#define WINDOW(...) \
  ((Window){(WindowDimension[]){__VA_ARGS__}, COUNT_OF(((WindowDimension[]){__VA_ARGS__}))})
