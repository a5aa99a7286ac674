// Reads the shardings of instructions.
#include "simulator/program/hlo/step.h"
#include "simulator/program/sharding/gspmd.h"

static GspmdReader reader_of(const Step *step) {
  return (GspmdReader){step->emitter.arena, step->scratch, step->partition_count};
}

Status *hlo_read_op_sharding(const Step *step, Op *op) {
  if (!step->proto->sharding) return NULL;
  GspmdReader reader = reader_of(step);
  Bytes config;
  TRY(hlo_read_backend_config(step, &config));
  for (int i = 0; i < op->result_count; i++) {
    Tiling *tiling = ARENA_NEW(reader.arena, Tiling);
    TRY(gspmd_read(&reader, step->proto->sharding, i, op->results[i]->shape.rank, tiling));
    tiling->open |= gspmd_open_dimensions(&reader, config);
    op->results[i]->tiling = tiling;
    if (op->code == OP_SEND_TO_HOST || op->code == OP_RECEIVE_FROM_HOST) {
      op->attributes.host_device = tiling->device;
    }
  }
  return NULL;
}

Status *hlo_read_port_shardings(const Step *step, Port *ports) {
  GspmdReader reader = reader_of(step);
  for (int i = 0; step->proto->sharding && i < step->output->nest.leaf_count; i++) {
    Tiling *tiling = ARENA_NEW(reader.arena, Tiling);
    TRY(gspmd_read(&reader, step->proto->sharding, i, step->output->values[i]->shape.rank, tiling));
    // HLO has no way to leave one array of a tuple open, so the compile options decide.
    if (tiling->count == 0) tiling->open = ALL_DIMENSIONS;
    ports[i].tiling = tiling;
  }
  return NULL;
}
