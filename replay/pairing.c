// Matches programs by ever looser keys, and words what is left over.
#include "replay/pairing.h"

#include <string.h>

#include "recorder/chunk.h"

typedef struct Rule {
  bool by_fingerprint;
  bool by_name;
  bool by_shapes;
} Rule;

// In the order in which they are tried.
static const Rule rules[] = {
    {.by_fingerprint = true, .by_name = true},
    {.by_fingerprint = true},
    {.by_name = true, .by_shapes = true},
    {.by_name = true},
};

typedef struct Key {
  uint8_t so_far[HASH_SIZE];
  uint8_t latest[HASH_SIZE];
} Key;

// The legacy client ends a name with the id of an instruction, as in "jit_step.745", and so any
// change to the program changes it.
static size_t stem_length(const char *name) {
  const char *dot = strrchr(name, '.');
  bool numbered = dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")];
  return numbered ? (size_t)(dot - name) : strlen(name);
}

static void key_add(Key *key, const char *text, size_t length) {
  Key before = *key;
  chunk_hash((Bytes){(const uint8_t *)&before, sizeof before}, key->so_far);
  chunk_hash((Bytes){(const uint8_t *)text, length}, key->latest);
}

static Key key_of(const ProgramSummary *program, Rule rule) {
  Key key = {0};
  if (rule.by_fingerprint) key_add(&key, program->fingerprint, strlen(program->fingerprint));
  if (rule.by_name) key_add(&key, program->name, stem_length(program->name));
  for (size_t i = 0; rule.by_shapes && i < program->parameters.count; i++) {
    const char *shape = program->parameters.at[i].shape;
    key_add(&key, shape, strlen(shape));
  }
  return key;
}

// One of the base's programs that is still unpaired.
typedef struct Candidate {
  ProgramPair *pair;
  struct Candidate *later;  // With the same key.
} Candidate;

// Programs with equal keys pair up in the order of their compiles. Paired ones leave `left`.
static void apply(Arena *arena, Rule rule, ProgramPairs pairs, const ProgramSummary **left,
                  size_t left_count) {
  Map *candidates = map_in_arena(arena);
  for (size_t i = pairs.count; i-- > 0;) {
    if (pairs.at[i].next) continue;
    Key key = key_of(pairs.at[i].base, rule);
    Candidate *candidate = ARENA_NEW(arena, Candidate);
    *candidate = (Candidate){&pairs.at[i], map_get(candidates, &key, sizeof key)};
    map_put_guarded(arena, candidates, &key, sizeof key, candidate);
  }
  for (size_t i = 0; i < left_count; i++) {
    if (!left[i]) continue;
    Key key = key_of(left[i], rule);
    Candidate *candidate = map_remove(candidates, &key, sizeof key);
    if (!candidate) continue;
    candidate->pair->next = left[i];
    left[i] = NULL;
    if (candidate->later) map_put_guarded(arena, candidates, &key, sizeof key, candidate->later);
  }
}

ProgramPairs pairing_make(Arena *arena, const Catalog *base, const Catalog *next) {
  ProgramPairs pairs = {ARENA_ARRAY(arena, ProgramPair, base->count + next->count), base->count};
  for (size_t i = 0; i < base->count; i++) {
    pairs.at[i].base = base->programs[i];
  }
  const ProgramSummary **left = arena_copy(arena, next->programs, next->count, sizeof *left);
  for (size_t i = 0; i < COUNT_OF(rules); i++) {
    apply(arena, rules[i], pairs, left, next->count);
  }
  for (size_t i = 0; i < next->count; i++) {
    if (left[i]) pairs.at[pairs.count++].next = left[i];
  }
  return pairs;
}

// The base's program of each name that ran the most.
static Map *find_namesakes(Arena *arena, const Catalog *base) {
  Map *namesakes = map_in_arena(arena);
  for (size_t i = 0; i < base->count; i++) {
    ProgramSummary *program = base->programs[i];
    size_t length = stem_length(program->name);
    const ProgramSummary *known = map_get(namesakes, program->name, length);
    if (known && known->executions >= program->executions) continue;
    map_put_guarded(arena, namesakes, program->name, length, program);
  }
  return namesakes;
}

static ProgramChange recompiled(Arena *arena, const ProgramSummary *before,
                                const ProgramSummary *after) {
  const char *detail = program_difference(arena, before, after);
  return (ProgramChange){PROGRAM_RECOMPILED, after->name,
                         detail ? detail : "its shapes are the same, and its code is not"};
}

typedef struct Sides {
  const Summary *base;
  const Summary *next;
  const Map *namesakes;
} Sides;

// It has no name if there is no change.
static ProgramChange find_change(Arena *arena, Sides sides, ProgramPair pair) {
  if (!pair.next) return (ProgramChange){PROGRAM_MISSING, pair.base->name};
  const char *name = pair.next->name;
  const ProgramSummary *before =
      pair.base ? pair.base : map_get(sides.namesakes, name, stem_length(name));
  if (!before) return (ProgramChange){PROGRAM_NEW, name};
  if (strcmp(before->fingerprint, pair.next->fingerprint) != 0) {
    return recompiled(arena, before, pair.next);
  }
  double were = (double)before->compiles / sides.base->job_count;
  double are = (double)pair.next->compiles / sides.next->job_count;
  if (are <= were) return (ProgramChange){0};
  return (ProgramChange){
      PROGRAM_RECOMPILED, name,
      arena_printf(arena, "it is the same, and its compiles rose from %g to %g", were, are)};
}

void pairing_list_changes(Arena *arena, const Summary *base, const Summary *next,
                          ProgramPairs pairs, Verdicts *comparison) {
  Sides sides = {base, next, find_namesakes(arena, &base->catalog)};
  ProgramChange *changes = ARENA_ARRAY(arena, ProgramChange, pairs.count);
  for (size_t i = 0; i < pairs.count; i++) {
    changes[i] = find_change(arena, sides, pairs.at[i]);
  }
  for (ProgramChangeKind kind = 0; kind < PROGRAM_CHANGE_COUNT; kind++) {
    for (size_t i = 0; i < pairs.count; i++) {
      if (!changes[i].name || changes[i].kind != kind) continue;
      ARENA_APPEND(arena, comparison->changes, comparison->change_count, changes[i]);
    }
  }
}
