// The reading of one instruction. All of it runs below the guards of both arenas.
#pragma once

#include "proto/hlo.pb-c.h"
#include "simulator/program/emit.h"
#include "simulator/program/expand.h"
#include "simulator/program/hlo/nest.h"
#include "simulator/program/program.h"
#include "simulator/program/size.h"

typedef struct Step {
  Emitter emitter;  // Into the program.
  Arena *scratch;   // Lasts until the module is read.
  const Hlo__Module *module;
  const Hlo__Instruction *proto;
  const Bundle **inputs;  // One for each operand id.
  Region **callees;       // One for each called computation id.
  Bundle *output;
  int partition_count;
  Allowance *allowance;  // The module's.
} Step;

// Appends the ops that stand for the instruction, which is no parameter, and fills in its output.
MUST_USE Status *hlo_read_instruction(const Step *step);

// The attributes of an op of `code`, which is neither a constant nor opaque.
MUST_USE Status *hlo_read_attributes(const Step *step, OpCode code, OpAttributes *attributes);

// What tells the instruction from others that cannot be run.
MUST_USE Status *hlo_read_opaque(const Step *step, const char *name, Opaque *opaque);

// Adds what a kernel would need to the `opaque` of a custom call. Copies `config`.
void hlo_read_call_details(const Step *step, Bytes config, Opaque *opaque);

// The instruction's backend_config. It borrows from the module.
MUST_USE Status *hlo_read_backend_config(const Step *step, Bytes *config);

MUST_USE Status *hlo_read_leeway(const Step *step, uint64_t *leeway);

Expansion hlo_read_expansion(const Step *step);

MUST_USE Status *hlo_read_collective(const Step *step, OpCode code, Collective *collective);

// These two are for modules of several partitions.

// Gives the results of `op`, which stands for the instruction, the instruction's sharding.
MUST_USE Status *hlo_read_op_sharding(const Step *step, Op *op);

// The same for the ports that are the arrays of `step->output`.
MUST_USE Status *hlo_read_port_shardings(const Step *step, Port *ports);

// Fills in the output of a constant.
MUST_USE Status *hlo_read_constant(const Step *step);
