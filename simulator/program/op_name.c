// The name columns of ops.def.
#include "simulator/program/op_name.h"

#include <string.h>

typedef struct OpNames {
  const char *code;
  const char *stablehlo;
  const char *hlo;
} OpNames;

static const OpNames names[OP_COUNT] = {
#define OP(code, stablehlo, hlo, ...) [OP_##code] = {#code, stablehlo, hlo},
#include "simulator/program/ops.def"
#undef OP
};

static bool is_named(const char *known, const char *name) {
  return known && known[0] == name[0] && strcmp(known, name) == 0;
}

OpCode op_from_stablehlo_name(const char *name) {
  for (OpCode code = 0; code < OP_COUNT; code++) {
    if (is_named(names[code].stablehlo, name)) return code;
  }
  return OP_UNKNOWN;
}

OpCode op_from_hlo_name(const char *name) {
  for (OpCode code = 0; code < OP_COUNT; code++) {
    if (is_named(names[code].hlo, name)) return code;
  }
  return OP_UNKNOWN;
}

const char *op_name(const Op *op) {
  if (op->code == OP_CUSTOM_CALL || op->code == OP_UNKNOWN) return op->attributes.opaque.name;
  const OpNames *row = &names[op->code == OP_REINTERPRET ? OP_BITCAST : op->code];
  if (row->stablehlo) return row->stablehlo;
  return row->hlo ? row->hlo : row->code;
}

Status *op_blame(const Op *op, Status *status) {
  if (!op->location.file) return status_wrap(status, "%s", op_name(op));
  return status_wrap(status, "%s at %s:%d", op_name(op), op->location.file, op->location.line);
}
