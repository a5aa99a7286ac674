// Parses the IR section.
#include "simulator/program/mlir/operation.h"

#include <inttypes.h>

#include "base/arithmetic.h"

// The bits of an op's mask.
enum {
  HAS_DICTIONARY = 0x01,
  HAS_RESULTS = 0x02,
  HAS_OPERANDS = 0x04,
  HAS_SUCCESSORS = 0x08,
  HAS_REGIONS = 0x10,
  HAS_USE_LIST_ORDERS = 0x20,
  HAS_PROPERTIES = 0x40,
};

// The values of one region. They are numbered after all those of `parent`.
typedef struct Scope {
  const struct Scope *parent;  // NULL in an isolated region.
  MlirValue *values;
  uint64_t first;
  int count;
  int defined;
  int depth;
} Scope;

typedef struct Parser {
  MlirFile *file;
  Scratch *scratch;
  // Each op, value and region takes a byte or more. Counting them down keeps memory in proportion
  // to the file, whatever its counts claim.
  uint64_t budget;
} Parser;

static void read_op(Parser *parser, Cursor *cursor, Scope *scope, MlirOp *op);

static int claim(Parser *parser, uint64_t count) {
  if (count > parser->budget) MALFORMED(parser->scratch, "there are more ops or values than bytes");
  parser->budget -= count;
  return (int)count;
}

static MlirValue *define_values(Parser *parser, Scope *scope, int count) {
  if (count > scope->count - scope->defined) {
    MALFORMED(parser->scratch, "a region has more values than it declares");
  }
  scope->defined += count;
  return &scope->values[scope->defined - count];
}

static MlirValue *find_value(Parser *parser, const Scope *scope, uint64_t number) {
  while (number < scope->first) {
    scope = scope->parent;
  }
  if (number - scope->first >= (uint64_t)scope->defined) {
    MALFORMED(parser->scratch, "value %" PRIu64 " is used before it is defined", number);
  }
  return &scope->values[number - scope->first];
}

// The order of a value's uses means nothing to us.
static void skip_use_list_orders(Cursor *cursor, int value_count) {
  for (int left = value_count > 1 ? cursor_count(cursor) : 1; left > 0; left--) {
    if (value_count > 1) cursor_varint(cursor);
    bool as_pairs = false;
    for (uint64_t length = cursor_flagged(cursor, &as_pairs); length > 0; length--) {
      cursor_varint(cursor);
    }
  }
}

static void read_arguments(Parser *parser, Cursor *cursor, Scope *scope, MlirRegion *region) {
  const MlirFile *file = parser->file;
  region->argument_count = cursor_count(cursor);
  region->arguments = define_values(parser, scope, region->argument_count);
  for (int i = 0; i < region->argument_count; i++) {
    bool has_location = true;
    uint64_t type = file->version >= SINCE_OPTIONAL_ARGUMENT_LOCATIONS
                        ? cursor_flagged(cursor, &has_location)
                        : cursor_varint(cursor);
    region->arguments[i].type = checked_index(parser->scratch, type, file->type_count, "type");
    if (has_location) cursor_varint(cursor);
  }
  if (file->version >= SINCE_USE_LIST_ORDERS && cursor_byte(cursor)) {
    skip_use_list_orders(cursor, region->argument_count);
  }
}

static void read_block(Parser *parser, Cursor *cursor, Scope *scope, MlirRegion *region) {
  bool has_arguments = false;
  region->op_count = claim(parser, cursor_flagged(cursor, &has_arguments));
  if (has_arguments) read_arguments(parser, cursor, scope, region);
  region->ops = ARENA_ARRAY(&parser->scratch->arena, MlirOp, region->op_count);
  for (int i = 0; i < region->op_count; i++) {
    read_op(parser, cursor, scope, &region->ops[i]);
  }
}

// `scope` has no values yet.
static void read_region(Parser *parser, Cursor *cursor, Scope scope, MlirRegion *region) {
  uint64_t block_count = cursor_varint(cursor);
  if (block_count == 0) return;
  if (block_count > 1) MALFORMED(parser->scratch, "a region has %" PRIu64 " blocks", block_count);
  scope.count = claim(parser, cursor_varint(cursor));
  scope.values = ARENA_ARRAY(&parser->scratch->arena, MlirValue, scope.count);
  read_block(parser, cursor, &scope, region);
}

static void read_regions(Parser *parser, Cursor *cursor, const Scope *outer, MlirOp *op) {
  bool isolated = false;
  op->region_count = claim(parser, cursor_flagged(cursor, &isolated));
  op->regions = ARENA_ARRAY(&parser->scratch->arena, MlirRegion, op->region_count);
  Scope scope = {.depth = outer->depth + 1};
  // The module and the function come on top of what the IR counts.
  if (scope.depth > REGION_MAX_DEPTH + 2) {
    scratch_refuse(parser->scratch, status_new(STATUS_INVALID_ARGUMENT,
                                               "regions nest more than %d deep", REGION_MAX_DEPTH));
  }
  Cursor nested;
  if (!isolated) {
    scope.parent = outer;
    scope.first = outer->first + outer->count;
  } else if (parser->file->version >= SINCE_NESTED_SECTIONS) {
    nested = container_nested_ir(parser->file, cursor);
    cursor = &nested;
  }
  for (int i = 0; i < op->region_count; i++) {
    read_region(parser, cursor, scope, &op->regions[i]);
  }
}

static void read_op(Parser *parser, Cursor *cursor, Scope *scope, MlirOp *op) {
  const MlirFile *file = parser->file;
  op->name = cursor_index(cursor, file->op_name_count, "op name");
  uint8_t mask = cursor_byte(cursor);
  op->location = cursor_index(cursor, file->attribute_count, "attribute");
  op->dictionary =
      mask & HAS_DICTIONARY ? cursor_index(cursor, file->attribute_count, "attribute") : -1;
  if (mask & HAS_PROPERTIES) {
    op->properties = file->properties[cursor_index(cursor, file->property_count, "property list")];
  }
  if (mask & HAS_RESULTS) op->result_count = cursor_count(cursor);
  op->results = define_values(parser, scope, op->result_count);
  for (int i = 0; i < op->result_count; i++) {
    op->results[i].type = cursor_index(cursor, file->type_count, "type");
  }
  // The results are not in scope for the op's own operands and regions.
  scope->defined -= op->result_count;
  if (mask & HAS_OPERANDS) op->operand_count = cursor_count(cursor);
  op->operands = ARENA_ARRAY(&parser->scratch->arena, MlirValue *, op->operand_count);
  for (int i = 0; i < op->operand_count; i++) {
    op->operands[i] = find_value(parser, scope, cursor_varint(cursor));
  }
  if (mask & HAS_SUCCESSORS) MALFORMED(parser->scratch, "an op branches to another block");
  if (mask & HAS_USE_LIST_ORDERS) skip_use_list_orders(cursor, op->result_count);
  if (mask & HAS_REGIONS) read_regions(parser, cursor, scope, op);
  scope->defined += op->result_count;
}

const MlirOp *operation_read_module(MlirFile *file) {
  Parser parser = {file, &file->scratch, min_i64(file->ir.size, INT32_MAX)};
  Cursor cursor = container_cursor(file, file->ir);
  Scope scope = {.values = ARENA_ARRAY(&file->scratch.arena, MlirValue, 0)};
  MlirRegion top = {0};
  read_block(&parser, &cursor, &scope, &top);
  if (top.op_count != 1 || top.ops[0].region_count != 1) {
    MALFORMED(&file->scratch, "the file does not hold one module");
  }
  return &top.ops[0];
}
