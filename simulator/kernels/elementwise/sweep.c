// Decides how each operand reaches the formula: in place, as one repeated value, or via a buffer.
#include "simulator/kernels/elementwise/sweep.h"

#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"
#include "simulator/kernels/elementwise/chain.h"
#include "simulator/kernels/elementwise/sequence.h"
#include "simulator/kernels/elementwise/translate.h"
#include "simulator/kernels/scratch.h"

enum {
  LONG_ROW = 512,            // Tiles stop at the ends of planes this long, and so need no buffers.
  WINDOW_BYTES = 256 << 10,  // The most that is read ahead of a transposed operand.
  PART_COST = 1 << 17,       // In additions: some times what it takes to involve a thread.
};

// An operand or a result of the body.
typedef struct Port {
  Sequence sequence;  // Unset for a handed result.
  bool uniform;       // The operand has one value throughout any tile.
  int64_t period;     // After which the operand's elements repeat.
  int64_t capacity;   // Of the buffer, in elements.
  bool reads_ahead;   // The buffer is filled, instead of taking just a tile.
  bool read_once;     // It then holds all that any tile needs.
  int passed;         // The operand that a handed result is, or -1 if the formula computes it.
  size_t buffer;      // Offset in scratch.
} Port;

// The elements that an operand's buffer holds.
typedef struct Held {
  int64_t start;
  int64_t end;
} Held;

struct Sweep {
  const Chain *chain;  // Or, if that is NULL:
  const Formula *formula;
  int64_t *row_steps;  // Of the chain's ports.
  Port *operands;
  Port *results;
  int operand_count;
  int input_count;  // Of the formula: one more than the operands if it counts positions.
  int result_count;
  int handed_count;
  int64_t elements;
  int64_t row;    // Within one, each operand without a buffer is dense or uniform.
  int64_t plane;  // Within one, their rows are evenly spaced. No tile crosses a multiple of this.
  bool direct;    // Every operand is dense or has a single value, and every result is dense.
  int64_t cost;
  // Offsets in scratch, which begins with the formula's.
  size_t handed, held, positions, scratch_bytes;
};

static void *at(void *scratch, size_t offset) {
  return (char *)scratch + offset;
}

static int64_t fit_to_width(int64_t length, int64_t width) {
  return width && length % width != 0 ? gcd_i64(length, width) : length;
}

static void prepare_sequences(Sweep *sweep, const KernelSetup *setup, SweepOptions options) {
  int64_t row = sweep->elements;
  for (int i = 0; i < sweep->operand_count; i++) {
    sweep->operands[i].sequence = sequence_of(setup->arena, &setup->operands[i], options.order);
    row = gcd_i64(row, sequence_row_length(&sweep->operands[i].sequence));
  }
  for (int i = sweep->handed_count; i < sweep->result_count; i++) {
    sweep->results[i].sequence = sequence_of(setup->arena, &setup->results[i], options.order);
    row = gcd_i64(row, sequence_row_length(&sweep->results[i].sequence));
  }
  sweep->row = sweep->plane = fit_to_width(row, options.width);
  sweep->direct = row == sweep->elements && sweep->input_count == sweep->operand_count;
}

// A chain takes many rows in one tile, even short ones if they are nearly whole blocks.
static void choose_plane(Sweep *sweep, int64_t width, bool chained) {
  int64_t wasted = (int64_t)align_up(sweep->row, chain_block()) - sweep->row;
  if (chained && (sweep->row >= LONG_ROW || wasted == 0 ||
                  (sweep->row > chain_block() && 3 * wasted <= sweep->row))) {
    sweep->plane = sweep->elements;
    for (int i = 0; i < sweep->operand_count; i++) {
      const Sequence *sequence = &sweep->operands[i].sequence;
      int64_t even = sequence_row_length(sequence);
      if (even == sweep->row && sequence->rank > 1) even *= sequence->dims[sequence->rank - 2];
      sweep->plane = gcd_i64(sweep->plane, even);
    }
    sweep->plane = fit_to_width(sweep->plane, width);
  }
  if (sweep->plane < LONG_ROW) sweep->row = sweep->plane = sweep->elements;
}

// The bytes from one row of a tile to the next.
static int64_t row_step(const Sweep *sweep, const Port *port) {
  const Sequence *sequence = &port->sequence;
  if (port->capacity && !port->uniform) return sweep->row * sequence->bytes;
  bool whole = sequence_row_length(sequence) == sweep->row && sequence->rank > 1;
  return (whole ? sequence->strides[sequence->rank - 2]
                : sweep->row * sequence_row_stride(sequence)) *
         sequence->bytes;
}

// How many elements to read at once so that whole cache lines of a transposed array get used, or 0.
static int64_t transposed_window(const Sequence *sequence) {
  int64_t inner = sequence_row_length(sequence);
  for (int i = sequence->rank - 2; i >= 0; inner *= sequence->dims[i--]) {
    if (sequence->strides[i] == 0 ||
        llabs(sequence->strides[i]) >= llabs(sequence_row_stride(sequence)))
      continue;
    return inner * min_i64(64 / sequence->bytes, WINDOW_BYTES / sequence->bytes / inner);
  }
  return 0;
}

static void prepare_operand(Sweep *sweep, Port *port, bool may_read_ahead, bool in_band) {
  const Sequence *sequence = &port->sequence;
  bool within_rows = sequence_row_length(sequence) % sweep->row == 0;
  port->uniform = within_rows && sequence_row_stride(sequence) == 0;
  port->period = sequence->strides[0] == 0 ? sweep->elements / sequence->dims[0] : sweep->elements;
  if (port->uniform) port->capacity = LOOP_BLOCK;
  if (port->uniform || (within_rows && sequence_row_stride(sequence) == 1)) return;
  sweep->direct = false;
  // A pattern with a short period is read once, and then serves tiles that begin anywhere in it.
  port->read_once = port->period <= SWEEP_TILE && !(in_band && port->period == sweep->elements);
  int64_t window = port->read_once ? SWEEP_TILE + port->period : 0;
  if (!window && may_read_ahead) window = transposed_window(sequence);
  port->reads_ahead = window > SWEEP_TILE;
  port->capacity = min_i64(max_i64(window, SWEEP_TILE), sweep->elements);
  sweep->cost += llabs(sequence_row_stride(sequence)) > 1 ? 8 : 1;
}

// Leaves the sweep without a chain if it is to be `chained` and cannot be.
static Status *compile_body(Sweep *sweep, const KernelSetup *setup, SweepOptions options,
                            bool chained) {
  const Region *body = setup->op->regions[0];
  Graph graph = {.arena = setup->arena};
  Term **parameters = ARENA_ARRAY(setup->arena, Term *, sweep->operand_count);
  for (int i = 0; i < sweep->operand_count; i++) {
    const Port *port = &sweep->operands[i];
    parameters[i] = term_parameter(&graph, setup->operands[i].shape.type, port->uniform);
  }
  if (sweep->input_count > sweep->operand_count) {
    graph.position = term_parameter(&graph, TYPE_U32, false);
    sweep->row_steps[sweep->operand_count] = sweep->row * (int64_t)sizeof(uint32_t);
  }
  Term **results = ARENA_ARRAY(setup->arena, Term *, sweep->result_count);
  TRY(translate_region(&graph, body, parameters, results));
  ElementType *types = ARENA_ARRAY(setup->arena, ElementType, sweep->result_count);
  int count = 0;
  for (int i = 0; i < sweep->result_count; i++) {
    ElementType own = body->results[i]->shape.type;
    ElementType type = i < sweep->handed_count ? options.handed_types[i] : own;
    Term *term = term_convert(&graph, type, own, results[i]);
    // An operand can be handed on as it is only if no stored result might overwrite it.
    bool passed =
        sweep->handed_count == sweep->result_count && term->index < sweep->operand_count &&
        !term->uniform &&
        (sweep->row == sweep->plane || sweep->row_steps[term->index] == sweep->row * term->bytes);
    Port *port = &sweep->results[i];
    port->passed = passed ? term->index : -1;
    if (passed) continue;
    bool dense = port->sequence.rank == 1 && sequence_row_stride(&port->sequence) == 1;
    port->sequence.bytes = term->bytes;
    port->capacity = dense ? 0 : min_i64(SWEEP_TILE, sweep->elements);
    sweep->direct &= dense;
    sweep->row_steps[sweep->input_count + count] = sweep->row * term->bytes;
    types[count] = type;
    results[count++] = term;
  }
  if (chained) {
    sweep->chain = chain_compile(&graph, sweep->input_count, results, count);
    if (sweep->chain) sweep->cost += sweep->chain->cost / 2;
    return NULL;
  }
  sweep->formula =
      schedule_formula(&graph, sweep->input_count, results, types, count, sweep->elements);
  sweep->cost += sweep->formula->cost;
  return NULL;
}

static void lay_out_scratch(Sweep *sweep) {
  size_t size =
      sweep->chain ? chain_scratch_bytes(sweep->chain) : formula_scratch_bytes(sweep->formula);
  sweep->handed = scratch_reserve(&size, sweep->handed_count * sizeof(void *));
  sweep->held = scratch_reserve(&size, sweep->operand_count * sizeof(Held));
  if (sweep->input_count > sweep->operand_count) {
    sweep->positions = scratch_reserve(&size, SWEEP_TILE * sizeof(uint32_t));
  }
  for (int i = 0; i < sweep->operand_count + sweep->result_count; i++) {
    Port *port = &sweep->operands[i];
    if (!port->capacity) continue;
    port->buffer = scratch_reserve(&size, port->capacity * port->sequence.bytes + SEQUENCE_SLACK);
  }
  sweep->scratch_bytes = size;
}

static bool counts_positions(const Region *body) {
  for (int i = 0; i < body->op_count; i++) {
    if (op_is_position(body->ops[i])) return true;
  }
  return false;
}

static Status *fill_sweep(const KernelSetup *setup, SweepOptions options, bool chained,
                          Sweep *sweep) {
  const Region *body = setup->op->regions[0];
  Port *ports = ARENA_ARRAY(setup->arena, Port, body->parameter_count + body->result_count);
  *sweep = (Sweep){
      .row_steps =
          ARENA_ARRAY(setup->arena, int64_t, body->parameter_count + body->result_count + 1),
      .operands = ports,
      .results = ports + body->parameter_count,
      .operand_count = body->parameter_count,
      .input_count = body->parameter_count + counts_positions(body),
      .result_count = body->result_count,
      .handed_count = options.handed_count,
      .elements = shape_elements(setup->operands[0].shape),
      // Memory is slower than arithmetic.
      .cost = 2 * (body->parameter_count + body->result_count - options.handed_count),
  };
  prepare_sequences(sweep, setup, options);
  choose_plane(sweep, options.width, chained);
  for (int i = 0; i < sweep->operand_count; i++) {
    // Another thread may be replacing the next elements of a dense operand.
    bool may_read_ahead = options.in_sequence && !tensor_is_dense(&setup->operands[i]);
    prepare_operand(sweep, &sweep->operands[i], may_read_ahead, options.in_band);
    sweep->row_steps[i] = row_step(sweep, &sweep->operands[i]);
  }
  return compile_body(sweep, setup, options, chained);
}

Status *sweep_prepare(const KernelSetup *setup, SweepOptions options, const Sweep **prepared) {
  Sweep *sweep = ARENA_NEW(setup->arena, Sweep);
  if (shape_elements(setup->operands[0].shape) >= chain_block()) {
    TRY(fill_sweep(setup, options, true, sweep));
  }
  if (!sweep->chain) TRY(fill_sweep(setup, options, false, sweep));
  lay_out_scratch(sweep);
  *prepared = sweep;
  return NULL;
}

size_t sweep_scratch_bytes(const Sweep *sweep) {
  return sweep->scratch_bytes;
}

int64_t sweep_part_length(const Sweep *sweep, int64_t extra_cost) {
  int64_t length = (int64_t)align_up(divide_up(PART_COST, sweep->cost + extra_cost), SWEEP_TILE);
  for (int i = 0; i < sweep->operand_count; i++) {
    if (sweep->operands[i].reads_ahead) length = max_i64(length, sweep->operands[i].capacity);
  }
  return sweep->elements < 2 * length ? sweep->elements : length;
}

int64_t sweep_reach(const Sweep *sweep, int64_t start) {
  int64_t done = start < sweep->row ? start : start % sweep->row;
  if (done > 0 || sweep->row >= SWEEP_TILE) return min_i64(SWEEP_TILE, sweep->row - done);
  return min_i64(SWEEP_TILE - SWEEP_TILE % sweep->row, sweep->plane - start % sweep->plane);
}

// A chain takes the element itself, and a formula a block of it.
static void *load_uniform(const Sweep *sweep, const Port *port, void *element, int64_t count,
                          void *scratch) {
  if (sweep->chain) return element;
  repeat_element(at(scratch, port->buffer), element, port->sequence.bytes,
                 min_i64(count, LOOP_BLOCK));
  return at(scratch, port->buffer);
}

static void begin_body(const Sweep *sweep, void *scratch, int64_t count) {
  if (sweep->chain) {
    chain_begin(sweep->chain, scratch);
  } else {
    formula_begin(sweep->formula, scratch, count);
  }
}

static void run_body(const Sweep *sweep, void *scratch, int64_t count) {
  if (sweep->chain) {
    chain_run(sweep->chain, scratch, count, sweep->row, sweep->row_steps);
  } else {
    run_steps(sweep->formula, scratch, count);
  }
}

void sweep_begin(const Sweep *sweep, void *scratch) {
  begin_body(sweep, scratch, SWEEP_TILE);
  memset(at(scratch, sweep->held), 0, sweep->operand_count * sizeof(Held));
}

static char *load(const Sweep *sweep, int index, char *data, void *scratch, int64_t start,
                  int64_t count) {
  const Port *port = &sweep->operands[index];
  const Sequence *sequence = &port->sequence;
  char *buffer = at(scratch, port->buffer);
  if (port->uniform) {
    return load_uniform(sweep, port, data + sequence_offset(sequence, start), count, scratch);
  }
  if (!port->capacity || sequence_is_dense_at(sequence, start, count)) {
    return data + sequence_offset(sequence, start);
  }
  Held *held = (Held *)at(scratch, sweep->held) + index;
  start %= port->period;
  if (start < held->start || start + count > held->end) {
    int64_t first = port->read_once ? 0 : start;
    int64_t end = port->reads_ahead ? first + port->capacity : start + count;
    *held = (Held){first, min_i64(end, sweep->elements)};
    sequence_read(sequence, data, first, held->end - first, buffer);
  }
  return buffer + (start - held->start) * sequence->bytes;
}

// May write the rest of a block too.
static char *list_positions(uint32_t *positions, int64_t start, int64_t count) {
  for (int64_t block = 0; block < count; block += LOOP_BLOCK) {
    for (uint32_t i = 0; i < LOOP_BLOCK; i++) {
      positions[block + i] = (uint32_t)(start + block) + i;
    }
  }
  return (char *)positions;
}

const void *const *sweep_tile(const Sweep *sweep, const KernelCall *call, void *scratch,
                              int64_t start, int64_t count) {
  char **inputs = scratch;
  char **outputs = inputs + sweep->input_count;
  const void **handed = at(scratch, sweep->handed);
  for (int i = 0; i < sweep->operand_count; i++) {
    inputs[i] = load(sweep, i, call->operands[i].data, scratch, start, count);
  }
  if (sweep->positions) {
    inputs[sweep->operand_count] = list_positions(at(scratch, sweep->positions), start, count);
  }
  int output_count = 0;
  for (int i = 0; i < sweep->handed_count; i++) {
    const Port *port = &sweep->results[i];
    handed[i] = port->passed >= 0 ? inputs[port->passed] : at(scratch, port->buffer);
    if (port->passed < 0) outputs[output_count++] = at(scratch, port->buffer);
  }
  for (int i = sweep->handed_count; i < sweep->result_count; i++) {
    const Port *port = &sweep->results[i];
    outputs[output_count++] =
        sequence_is_dense_at(&port->sequence, start, count)
            ? at(call->results[i].data, sequence_offset(&port->sequence, start))
            : at(scratch, port->buffer);
  }
  if (output_count > 0) run_body(sweep, scratch, count);
  for (int i = sweep->handed_count; i < sweep->result_count; i++) {
    const Port *port = &sweep->results[i];
    if (sequence_is_dense_at(&port->sequence, start, count)) continue;
    sequence_write(&port->sequence, call->results[i].data, start, count, at(scratch, port->buffer));
  }
  return handed;
}

// With nothing to buffer there is no need for tiles.
static void run_directly(const Sweep *sweep, const KernelCall *call, void *scratch, int64_t start,
                         int64_t count) {
  char **inputs = scratch;
  char **outputs = inputs + sweep->operand_count;
  for (int i = 0; i < sweep->operand_count; i++) {
    const Port *port = &sweep->operands[i];
    void *data = call->operands[i].data;
    inputs[i] = port->uniform ? load_uniform(sweep, port, data, count, scratch)
                              : at(data, start * port->sequence.bytes);
  }
  for (int i = 0; i < sweep->result_count; i++) {
    outputs[i] = at(call->results[i].data, start * sweep->results[i].sequence.bytes);
  }
  begin_body(sweep, scratch, count);
  run_body(sweep, scratch, count);
}

void sweep_range(const Sweep *sweep, const KernelCall *call, void *scratch, int64_t start,
                 int64_t end) {
  if (sweep->direct) {
    run_directly(sweep, call, scratch, start, end - start);
    return;
  }
  sweep_begin(sweep, scratch);
  while (start < end) {
    int64_t count = min_i64(sweep_reach(sweep, start), end - start);
    sweep_tile(sweep, call, scratch, start, count);
    start += count;
  }
}
