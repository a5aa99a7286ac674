// Reads a program's signature, donations and host transfers from its IR.
#include "api/outline.h"

#include "base/map.h"
#include "simulator/program/program.h"

static void free_program(void *program) {
  program_free(program);
}

// Functions are shared, so `seen` keeps the walk linear.
static void find_channels(Arena *arena, const Region *region, Map *seen, Outline *outline) {
  if (map_get_id(seen, (intptr_t)region)) return;
  map_put_guarded(arena, seen, &(int64_t){(intptr_t)region}, sizeof(int64_t), seen);
  for (int i = 0; i < region->op_count; i++) {
    const Op *op = region->ops[i];
    for (int j = 0; j < op->region_count; j++) {
      find_channels(arena, op->regions[j], seen, outline);
    }
    bool sends = op->code == OP_SEND_TO_HOST;
    if (!sends && op->code != OP_RECEIVE_FROM_HOST) continue;
    Channel channel = {op->attributes.channel, sends,
                       (sends ? op->operands : op->results)[0]->shape};
    ARENA_APPEND(arena, outline->channels, outline->channel_count, channel);
  }
}

Status *outline_read_program(Arena *arena, ProgramFormat format, Bytes code, Outline *outline) {
  Program *program;
  TRY(program_read(format, code, &program));
  arena_defer(arena, free_program, program);
  const Region *main = program->main;
  Xla__ProgramShapeProto *shape = message_new(arena, &xla__program_shape_proto__descriptor);
  *outline = (Outline){.signature = shape};
  for (int i = 0; i < main->parameter_count; i++) {
    ARENA_APPEND(arena, shape->parameters, shape->n_parameters,
                 shape_to_proto(arena, main->parameters[i]->shape));
    if (program->parameters[i].donated) {
      ARENA_APPEND(arena, outline->donated, outline->donated_count, i);
    }
  }
  Xla__ShapeProto *result = shape->result = message_new(arena, &xla__shape_proto__descriptor);
  result->element_type = TYPE_TUPLE;
  for (int i = 0; i < main->result_count; i++) {
    ARENA_APPEND(arena, result->tuple_shapes, result->n_tuple_shapes,
                 shape_to_proto(arena, main->results[i]->shape));
  }
  find_channels(arena, main, map_in_arena(arena), outline);
  return NULL;
}
