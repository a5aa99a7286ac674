// The passes that only programs of several partitions go through. See docs/reference/slices.md.
#pragma once

#include "simulator/program/program.h"

// Makes what a reader left ready for program_check(): completes the manual ops, and writes out the
// sums that unreduced axes stand for.
MUST_USE Status *sharding_prepare(Program *program);

// Propagates the shardings of a checked program, and sets Port.sharding and Value.shard_count.
// `options` is an xla.CompileOptionsProto, and may be empty.
MUST_USE Status *sharding_choose(Program *program, Bytes options);

// For readers: turns the groups of a collective into device numbers. They number the one replica,
// partitions or devices, depending on the op and on these two attributes of it. Runs below
// arena_guard().
MUST_USE Status *collective_number_partitions(Arena *arena, OpCode code, bool has_channel,
                                              bool uses_global_ids, int partition_count,
                                              Collective *collective);
