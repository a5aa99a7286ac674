// Runs chains: whole blocks where they lie, and then what is left of each row.
#include "simulator/kernels/elementwise/chain.h"

#include <string.h>

#include "base/pool.h"

// Scratch holds the slots, a copy of the ports' slots, and a block for each slot.

static size_t block_bytes(const Chain *chain) {
  return chain->table->block * sizeof(uint32_t);
}

static size_t block_offset(const Chain *chain, int slot) {
  size_t pointers = (2 * chain->port_count + chain->local_count) * sizeof(char *);
  return align_up(pointers, POOL_SCRATCH_ALIGNMENT) + slot * block_bytes(chain);
}

static char *block_of(const Chain *chain, void *scratch, int slot) {
  return (char *)scratch + block_offset(chain, slot);
}

size_t chain_scratch_bytes(const Chain *chain) {
  return block_offset(chain, chain->port_count + chain->local_count);
}

void chain_begin(const Chain *chain, void *scratch) {
  const void **locals = (const void **)scratch + chain->port_count;
  char *blocks = block_of(chain, scratch, chain->port_count);
  for (int i = 0; i < chain->local_count; i++) {
    locals[i] = chain->constants[i] ? chain->constants[i] : blocks + i * block_bytes(chain);
  }
}

// Goes through a staging area. `ports` are where the row begins, `done` elements before these.
static void run_partial_block(const Chain *chain, char **slots, char *const *ports, int64_t done,
                              int64_t count) {
  for (int i = 0; i < chain->port_count; i++) {
    size_t size = chain->sizes[i];
    if (size == 0) continue;
    slots[i] = block_of(chain, slots, i);
    if (i >= chain->input_count) continue;
    memcpy(slots[i], ports[i] + done * size, count * size);
    memset(slots[i] + count * size, 0, (chain->table->block - count) * size);
  }
  chain->table->run(chain->links, slots, 1, NULL, 0);
  for (int i = chain->input_count; i < chain->port_count; i++) {
    memcpy(ports[i] + done * chain->sizes[i], slots[i], count * chain->sizes[i]);
  }
}

static bool runs_in_place(const Chain *chain, char *const *ports) {
  for (int output = chain->input_count; output < chain->port_count; output++) {
    for (int input = 0; input < chain->input_count; input++) {
      if (ports[input] == ports[output]) return true;
    }
  }
  return false;
}

// Computes the last whole block of a row of `length`, some of it for a second time.
static void run_last_block(const Chain *chain, char **slots, char *const *ports, int64_t length) {
  for (int i = 0; i < chain->port_count; i++) {
    slots[i] = ports[i] + (length - chain->table->block) * chain->sizes[i];
  }
  chain->table->run(chain->links, slots, 1, NULL, 0);
}

void chain_run(const Chain *chain, void *scratch, int64_t count, int64_t row,
               const int64_t *row_steps) {
  char **slots = scratch;
  char **ports = slots + chain->port_count + chain->local_count;
  int block_bits = __builtin_ctz(chain->table->block);
  for (int i = 0; i < chain->port_count; i++) {
    ports[i] = slots[i];
  }
  for (;;) {
    for (const Step *step = chain->steps; step != chain->steps + chain->step_count; step++) {
      step->loop.run(1, slots[step->out], slots[step->operands[0]], slots[step->operands[1]],
                     slots[step->operands[2]], 0);
    }
    int64_t length = min_i64(count, row);
    int64_t done = length >> block_bits << block_bits;
    chain->table->run(chain->links, slots, length >> block_bits, chain->sizes, chain->port_count);
    if (done < length && done > 0 && !runs_in_place(chain, ports)) {
      run_last_block(chain, slots, ports, length);
    } else if (done < length) {
      run_partial_block(chain, slots, ports, done, length - done);
    }
    count -= length;
    if (count == 0) return;
    for (int i = 0; i < chain->port_count; i++) {
      slots[i] = ports[i] += row_steps[i];
    }
  }
}
