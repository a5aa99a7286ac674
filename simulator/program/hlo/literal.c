// Turns HLO's literals into row-major constants.
#include <stdio.h>
#include <string.h>

#include "driver/strided.h"
#include "proto/message.h"
#include "simulator/program/check.h"
#include "simulator/program/hlo/step.h"

// The elements of a literal of `type`, encoded as the IR has them but for their order.
static Bytes find_elements(Arena *scratch, const Hlo__Literal *literal, ElementType type) {
  if (type == TYPE_PRED) {
    uint8_t *bytes = ARENA_ARRAY(scratch, uint8_t, literal->n_preds);
    for (size_t i = 0; i < literal->n_preds; i++) {
      bytes[i] = literal->preds[i] != 0;
    }
    return (Bytes){bytes, literal->n_preds};
  }
  char name[32];
  snprintf(name, sizeof name, "%ss", type_name(type));
  const ProtobufCFieldDescriptor *field =
      protobuf_c_message_descriptor_get_field_by_name(&hlo__literal__descriptor, name);
  if (!field) return NO_BYTES;
  const void *member = (const char *)literal + field->offset;
  if (field->type == PROTOBUF_C_TYPE_BYTES) {
    return bytes_from_field(*(const ProtobufCBinaryData *)member);
  }
  size_t count = *(const size_t *)((const char *)literal + field->quantifier_offset);
  return (Bytes){*(const uint8_t *const *)member, count * type_bytes(type_real_part(type))};
}

static Status *read_array(const Step *step, const Hlo__Literal *literal, int leaf) {
  Shape shape;
  TRY(shape_from_proto(literal->shape, &shape));
  REQUIRE(shape_equal(shape, step->output->shapes[leaf]), "its literal is %s, expected %s",
          SHAPE_TEXT(shape), SHAPE_TEXT(step->output->shapes[leaf]));
  Bytes elements = find_elements(step->scratch, literal, shape.type);
  REQUIRE(elements.size == shape_bytes(shape), "its literal has %zu bytes, but %s has %zu",
          elements.size, SHAPE_TEXT(shape), shape_bytes(shape));
  int64_t stored[SHAPE_MAX_RANK];
  int64_t row_major[SHAPE_MAX_RANK];
  TRY(shape_strides_from_proto(literal->shape, shape, stored));
  shape_row_major_strides(shape, row_major);

  uint8_t *data = ARENA_ARRAY(step->emitter.arena, uint8_t, elements.size);
  size_t width = type_bytes(shape.type);
  if (elements.size) {
    strided_copy(shape.rank, shape.dims, width, width, data, row_major, elements.data, stored);
  }
  int bits = type_table[shape.type].bits;
  for (size_t i = 0; bits < 8 && i < elements.size; i++) {
    data[i] &= (1U << bits) - 1;
  }
  step->output->values[leaf] = emit(&step->emitter, OP_CONSTANT, shape, (Value *[]){NULL},
                                    (OpAttributes){.literal = {.data = data}});
  return NULL;
}

static Status *read_nest(const Step *step, const Hlo__Literal *literal, const Nest *nest) {
  if (nest->child_count < 0) return read_array(step, literal, nest->first_leaf);
  TRY(expect_count("literals in the tuple", literal->n_tuple_literals, nest->child_count));
  for (int i = 0; i < nest->child_count; i++) {
    TRY(read_nest(step, literal->tuple_literals[i], &nest->children[i]));
  }
  return NULL;
}

Status *hlo_read_constant(const Step *step) {
  REQUIRE(step->proto->literal, "it has no literal");
  return read_nest(step, step->proto->literal, &step->output->nest);
}
