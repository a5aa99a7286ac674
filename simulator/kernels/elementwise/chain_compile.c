// Orders terms so that each tends to use the one before it, which is then still in the block.
#include <assert.h>
#include <pthread.h>

#include "simulator/kernels/elementwise/chain.h"
#include "simulator/kernels/instruction_set.h"

enum {
  WORD_BYTES = sizeof(uint32_t),
  MOST_TERMS = 1024,  // Without optimisation each link takes a stack frame.
  NOWHERE = -1,
};

static const LinkTable *table;
static const Loop *linked_loops[LINK_MAX_OPERATIONS];  // For each of the table's operations.

static void choose_table(void) {
  static const LinkTable *const tables[] = {
    [ISA_BASELINE] = &baseline_links,
#if defined(__x86_64__)
    [ISA_AVX2] = &avx2_links,
    [ISA_AVX512] = &avx512_links,
#endif
  };
  table = tables[instruction_set()];
  for (int i = 0; i < table->operation_count; i++) {
    linked_loops[i] = loop_find(table->operations[i].code, table->operations[i].type);
  }
}

// The rest of this file may then read `table` itself.
static const LinkTable *chosen_table(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, choose_table);
  return table;
}

int chain_block(void) {
  return chosen_table()->block;
}

// NULL if the loop has no links.
static const LinkForms *forms_of(const Loop *loop) {
  for (int i = 0; i < table->operation_count; i++) {
    if (linked_loops[i] == loop) return &table->operations[i];
  }
  return NULL;
}

// What is known of a term.
typedef struct Fact {
  const LinkForms *forms;
  const Term **users;
  int user_count;
  int reads_left;  // By terms and outputs.
  int slot;        // That holds it in 32 bits, or NOWHERE.
  bool in_register;
  bool done;
} Fact;

typedef struct Linker {
  Graph *graph;
  Chain *chain;
  Fact *facts;           // By the index of a term.
  const Term **outputs;  // Those that have been stored are NULL.
  const Term *block;     // What the block holds. May be NULL.
  int *free_registers;
  int free_count;
  int input_reads_left[WORD_BYTES + 1];  // By the size of an element.
} Linker;

static Fact *fact_of(const Linker *linker, const Term *term) {
  return &linker->facts[term->index];
}

static bool is_varying_input(const Term *term) {
  return !term->loop && !term->uniform;
}

static void expect_read(Linker *linker, const Term *term) {
  fact_of(linker, term)->reads_left++;
  if (is_varying_input(term)) linker->input_reads_left[term->bytes]++;
}

static void note_read(Linker *linker, const Term *term) {
  Fact *fact = fact_of(linker, term);
  if (is_varying_input(term)) linker->input_reads_left[term->bytes]--;
  if (--fact->reads_left == 0 && fact->in_register) {
    linker->free_registers[linker->free_count++] = fact->slot;
  }
}

// The link for `term` that takes operand `position` from the block, or NULL.
static LinkCode *form_at(const Linker *linker, const Term *term, int position) {
  const LinkForms *forms = fact_of(linker, term)->forms;
  if (!forms || !forms->forms[position] || term->operands[position]->uniform) return NULL;
  unsigned singles = 0;
  for (int i = 0, bit = 0; i < term->operand_count; i++) {
    if (i != position) singles |= (unsigned)term->operands[i]->uniform << bit++;
  }
  return forms->forms[position][singles];
}

// Prefers the operand that the block holds. NOWHERE if the term has to be a call.
static int choose_position(const Linker *linker, const Term *term) {
  int chosen = NOWHERE;
  for (int i = term->operand_count - 1; i >= 0; i--) {
    if (!form_at(linker, term, i)) continue;
    chosen = i;
    if (term->operands[i] == linker->block) break;
  }
  return chosen;
}

// Counts the reads of each term that is needed. Returns whether they can all be in a chain.
static bool survey(Linker *linker) {
  int linked = 0;
  for (int i = linker->graph->term_count - 1; i >= 0; i--) {
    const Term *term = linker->graph->terms[i];
    Fact *fact = &linker->facts[i];
    fact->slot = NOWHERE;
    if (fact->reads_left == 0 || !term->loop) continue;
    if (!term->uniform) fact->forms = forms_of(term->loop);
    int least_bytes = choose_position(linker, term) == NOWHERE ? WORD_BYTES : 1;
    bool fits = term->bytes >= least_bytes && term->bytes <= WORD_BYTES;
    for (int j = 0; j < term->operand_count; j++) {
      fits &= term->operands[j]->bytes >= least_bytes && term->operands[j]->bytes <= WORD_BYTES;
    }
    if (!term->uniform && (!fits || ++linked > MOST_TERMS)) return false;
    for (int j = 0; j < term->operand_count; j++) {
      Fact *operand = fact_of(linker, term->operands[j]);
      ARENA_APPEND(linker->graph->arena, operand->users, operand->user_count, term);
      expect_read(linker, term->operands[j]);
    }
  }
  return true;
}

static int add_local(const Linker *linker, const void *constant) {
  Chain *chain = linker->chain;
  ARENA_APPEND(linker->graph->arena, chain->constants, chain->local_count, constant);
  return chain->port_count + chain->local_count - 1;
}

static int add_step(const Linker *linker, const Loop *loop, const int *operands) {
  Step step = {*loop, add_local(linker, NULL), {operands[0], operands[1], operands[2]}};
  ARENA_APPEND(linker->graph->arena, linker->chain->steps, linker->chain->step_count, step);
  return step.out;
}

static bool is_read_by_links(const Fact *fact) {
  bool is_output = fact->reads_left > fact->user_count;
  for (int i = 0; i < fact->user_count; i++) {
    if (!fact->users[i]->uniform) return true;
  }
  return is_output;
}

// Gives slots to the inputs and to all that is uniform. `own` has room for each term's slot in its
// own size.
static void place_givens(const Linker *linker, int *own) {
  for (int i = 0; i < linker->graph->term_count; i++) {
    const Term *term = linker->graph->terms[i];
    Fact *fact = &linker->facts[i];
    fact->done = fact->reads_left == 0 || !term->loop || term->uniform;
    if (fact->reads_left == 0 || !fact->done) continue;
    int operands[LOOP_MAX_OPERANDS] = {0};
    for (int j = 0; j < term->operand_count; j++) {
      operands[j] = own[term->operands[j]->index];
    }
    own[i] = term->constant ? add_local(linker, term->constant)
             : term->loop   ? add_step(linker, term->loop, operands)
                            : i;
    if (term->bytes == WORD_BYTES) fact->slot = own[i];
    if (!term->uniform || term->bytes >= WORD_BYTES || !is_read_by_links(fact)) continue;
    const Loop *extend = loop_find(LOOP_TO + TYPE_U32, term->bytes == 1 ? TYPE_U8 : TYPE_U16);
    fact->slot = add_step(linker, extend, (int[LOOP_MAX_OPERANDS]){own[i]});
  }
}

static void add_link(const Linker *linker, Link link) {
  ARENA_APPEND(linker->graph->arena, linker->chain->links, linker->chain->link_count, link);
}

static int take_register(Linker *linker) {
  if (linker->free_count == 0) return add_local(linker, NULL);
  return linker->free_registers[--linker->free_count];
}

static int give_register(Linker *linker, const Term *term) {
  Fact *fact = fact_of(linker, term);
  fact->in_register = true;
  return fact->slot = take_register(linker);
}

// Makes sure that the block's value is in memory, if more than `reads` of it are to come.
static void save_block(Linker *linker, int reads) {
  const Fact *fact = linker->block ? fact_of(linker, linker->block) : NULL;
  if (!fact || fact->slot != NOWHERE || fact->reads_left <= reads) return;
  add_link(linker, (Link){table->store[WORD_BYTES], .out = give_register(linker, linker->block)});
}

static void load_block(Linker *linker, const Term *term) {
  if (linker->block == term) return;
  save_block(linker, 0);
  int slot = fact_of(linker, term)->slot;
  Link link = {term->uniform ? table->repeat : table->load[WORD_BYTES], {slot}};
  add_link(linker, slot == NOWHERE ? (Link){table->load[term->bytes], {term->index}} : link);
  linker->block = term;
}

// A loop needs even a uniform operand as a block.
static void add_call(Linker *linker, const Term *term) {
  Link link = {table->call, .loop = term->loop->run};
  save_block(linker, 0);
  for (int i = 0; i < term->operand_count; i++) {
    link.operands[i] = fact_of(linker, term->operands[i])->slot;
    if (!term->operands[i]->uniform) continue;
    load_block(linker, term->operands[i]);
    link.operands[i] = take_register(linker);
    add_link(linker, (Link){table->store[WORD_BYTES], .out = link.operands[i]});
  }
  link.out = give_register(linker, term);
  add_link(linker, link);
  linker->block = term;
  for (int i = 0; i < term->operand_count; i++) {
    if (term->operands[i]->uniform) linker->free_registers[linker->free_count++] = link.operands[i];
  }
}

static void add_operation(Linker *linker, const Term *term) {
  // Only a load can widen an input of fewer bytes.
  for (int i = 0; i < term->operand_count; i++) {
    const Term *operand = term->operands[i];
    if (!operand->loop && fact_of(linker, operand)->slot == NOWHERE) load_block(linker, operand);
  }
  int position = choose_position(linker, term);
  load_block(linker, term->operands[position]);
  assert(linker->block);
  const LinkForms *forms = fact_of(linker, term)->forms;
  const Fact *held = fact_of(linker, linker->block);
  Link link = {form_at(linker, term, position)};
  bool on_itself = forms->on_itself && term->operands[0] == term->operands[1];
  bool aside = forms->aside && link.run == forms->forms[0][0] && held->slot == NOWHERE &&
               held->reads_left > 1 && term->operands[0] != term->operands[1];
  if (!aside) save_block(linker, on_itself ? 2 : 1);
  for (int i = 0, count = 0; !on_itself && i < term->operand_count; i++) {
    if (i != position) link.operands[count++] = fact_of(linker, term->operands[i])->slot;
  }
  if (on_itself) link.run = forms->on_itself;
  if (aside) {
    link.run = forms->aside;
    link.out = give_register(linker, term);
  } else {
    linker->block = term;
  }
  add_link(linker, link);
  if (forms->then) add_link(linker, (Link){*forms->then});
}

static void store_output(Linker *linker, int index) {
  const Term *term = linker->outputs[index];
  int slot = linker->chain->input_count + index;
  load_block(linker, term);
  add_link(linker, (Link){table->store[term->bytes], .out = slot});
  note_read(linker, term);
  Fact *fact = fact_of(linker, term);
  if (fact->slot == NOWHERE && term->bytes == WORD_BYTES) fact->slot = slot;
  linker->outputs[index] = NULL;
}

static void add_term(Linker *linker, const Term *term) {
  if (choose_position(linker, term) == NOWHERE) {
    add_call(linker, term);
  } else {
    add_operation(linker, term);
  }
  fact_of(linker, term)->done = true;
  for (int i = 0; i < term->operand_count; i++) {
    note_read(linker, term->operands[i]);
  }
  // An output has to wait while any input that it may replace is still needed.
  const Fact *fact = fact_of(linker, term);
  if (fact->reads_left == fact->user_count || linker->input_reads_left[term->bytes] > 0) return;
  for (int i = 0; i < linker->chain->port_count - linker->chain->input_count; i++) {
    if (linker->outputs[i] == term) store_output(linker, i);
  }
}

// The first term that uses the block and has all its operands, or NULL.
static const Term *find_follower(const Linker *linker) {
  if (!linker->block) return NULL;
  const Fact *held = fact_of(linker, linker->block);
  for (int i = held->user_count - 1; i >= 0; i--) {
    const Term *user = held->users[i];
    bool ready = !fact_of(linker, user)->done;
    for (int j = 0; j < user->operand_count; j++) {
      ready &= fact_of(linker, user->operands[j])->done;
    }
    if (ready) return user;
  }
  return NULL;
}

static void link_terms(Linker *linker) {
  for (int i = 0; i < linker->graph->term_count; i++) {
    const Term *term = linker->facts[i].done ? NULL : linker->graph->terms[i];
    for (; term; term = find_follower(linker)) {
      add_term(linker, term);
      linker->chain->cost += term->cost;
    }
  }
  for (int i = 0; i < linker->chain->port_count - linker->chain->input_count; i++) {
    if (linker->outputs[i]) store_output(linker, i);
  }
  add_link(linker, (Link){table->end});
}

const Chain *chain_compile(Graph *graph, int input_count, Term *const *results, int result_count) {
  Arena *arena = graph->arena;
  Chain *chain = ARENA_NEW(arena, Chain);
  *chain =
      (Chain){chosen_table(), .input_count = input_count, .port_count = input_count + result_count};
  chain->sizes = ARENA_ARRAY(arena, int, chain->port_count);
  Linker linker = {
      .graph = graph,
      .chain = chain,
      .facts = ARENA_ARRAY(arena, Fact, graph->term_count),
      .outputs = arena_copy(arena, results, result_count, sizeof *results),
      .free_registers = ARENA_ARRAY(arena, int, graph->term_count + LOOP_MAX_OPERANDS),
  };
  for (int i = 0; i < chain->port_count; i++) {
    const Term *term = i < input_count ? graph->terms[i] : results[i - input_count];
    if (i < input_count && term->uniform) continue;
    // An input that is one of several results could be replaced by another before it is read.
    bool passed = i >= input_count && is_varying_input(term) && result_count > 1;
    if (term->bytes > WORD_BYTES || passed) return NULL;
    chain->sizes[i] = term->bytes;
    if (i >= input_count) expect_read(&linker, term);
  }
  if (!survey(&linker)) return NULL;
  place_givens(&linker, ARENA_ARRAY(arena, int, graph->term_count));
  link_terms(&linker);
  return chain;
}
