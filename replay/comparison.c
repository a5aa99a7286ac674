// What every comparison does: pairs programs, checks that the sides can be compared, and concludes.
#include <inttypes.h>
#include <string.h>

#include "replay/gate.h"

static void warn_of_side(Gate *gate, const char *side, const Summary *summary) {
  for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
    if (!summary->mixed[setting]) continue;
    GATE_WARN(gate, "the %s traces differ among themselves in %s", side, setting_name(setting));
  }
  if (!summary->gaps) return;
  GATE_WARN(gate, "the %s recording has %" PRId64 " gaps, which `tpurr info` lists", side,
            summary->gaps);
}

static void warn_of_settings(Gate *gate) {
  for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
    const char *before = gate->base->settings[setting];
    const char *after = gate->next->settings[setting];
    if (!before || !after || strcmp(before, after) == 0) continue;
    GATE_WARN(gate, "the sides differ in %s: \"%s\" and \"%s\"", setting_name(setting), before,
              after);
  }
  warn_of_side(gate, "base", gate->base);
  warn_of_side(gate, "new", gate->next);
}

static bool ran_a_common_program(ProgramPairs pairs) {
  for (const ProgramPair *pair = pairs.at; pair < pairs.at + pairs.count; pair++) {
    if (pair->base && pair->next && pair->base->service.count && pair->next->service.count) {
      return true;
    }
  }
  return false;
}

// Why no row can be trusted, or NULL.
static const char *find_flaw(const Gate *gate) {
  if (gate->base->incomplete) return "the base recording is incomplete; record it again";
  if (gate->next->incomplete) return "the new recording is incomplete; record it again";
  // What fails is quick and cheap.
  double before = per_run(gate->base, (double)gate->base->measured.failed);
  double after = per_run(gate->next, (double)gate->next->measured.failed);
  if (before != after) {
    return arena_printf(gate->arena,
                        "the sides did different work: %g entries failed in a base run and %g in a "
                        "new one",
                        before, after);
  }
  return ran_a_common_program(gate->pairs) ? NULL : "the two sides ran no program in common";
}

static Status *compare(void *argument) {
  Gate *gate = argument;
  Verdicts *comparison = gate->comparison;
  gate->pairs = pairing_make(gate->arena, &gate->base->catalog, &gate->next->catalog);
  pairing_list_changes(gate->arena, gate->base, gate->next, gate->pairs, comparison);
  warn_of_settings(gate);
  if (gate->options.measure == BY_TIME) {
    TRY(gate_by_time(gate));
  } else {
    gate_by_cost(gate);
  }
  const char *flaw = find_flaw(gate);
  if (flaw) comparison->reason = flaw;
  comparison->is_open = gate->doubt && !comparison->reason && !gate->seen[VERDICT_REGRESSED];
  if (comparison->is_open) comparison->reason = gate->doubt;
  comparison->verdict = comparison->reason              ? VERDICT_INCONCLUSIVE
                        : gate->seen[VERDICT_REGRESSED] ? VERDICT_REGRESSED
                        : gate->seen[VERDICT_IMPROVED]  ? VERDICT_IMPROVED
                                                        : VERDICT_UNCHANGED;
  return NULL;
}

Status *comparison_make(Arena *arena, const Summary *base, const Summary *next,
                        ComparisonOptions options, Verdicts *comparison) {
  *comparison = (Verdicts){
      .measure = options.measure,
      .threshold = options.threshold,
      .confidence = 1 - options.error_rate,
      .base = {.runs = (int64_t)base->runs.count},
      .next = {.runs = (int64_t)next->runs.count},
  };
  Gate gate = {arena, base, next, options, .comparison = comparison};
  return arena_guard(arena, compare, &gate);
}
