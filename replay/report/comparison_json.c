// A comparison as JSON, in full.
#include <math.h>
#include <string.h>

#include "replay/report/comparison.h"
#include "replay/report/json.h"
#include "replay/report/text.h"

static json_t *describe_interval(Estimate estimate) {
  if (isnan(estimate.low)) return json_null();
  return json_pack("[oo]", json_finite(100 * estimate.low), json_finite(100 * estimate.high));
}

static json_t *describe_distribution(Times side, const char *fingerprint) {
  if (!side.series) return json_null();
  return json_pack("{so sI so so}", "fingerprint", json_text(fingerprint), "samples",
                   (json_int_t)side.series->count, "median_ns", json_finite(side.median_ns),
                   "tail_ns", json_finite(side.tail_ns));
}

static json_t *describe_time(const TimeRow *time) {
  bool recompiled = time->base_fingerprint && time->next_fingerprint &&
                    strcmp(time->base_fingerprint, time->next_fingerprint) != 0;
  return json_pack(
      "{ss so ss so so so so ss? so sb so so}", "subject", subject_names[time->subject], "name",
      json_text(time->name), "verdict", verdict_names[time->verdict], "change_percent",
      json_finite(100 * time->typical.change), "interval_percent", describe_interval(time->typical),
      "tail_change_percent", json_finite(100 * time->tail.change), "tail_interval_percent",
      describe_interval(time->tail), "independent_unit", time->unit, "added_ns",
      json_finite(time->added_ns), "recompiled", recompiled, "base",
      describe_distribution(time->base, time->base_fingerprint), "new",
      describe_distribution(time->next, time->next_fingerprint));
}

static json_t *describe_cost(const CostRow *cost) {
  return json_pack("{ss ss so so so}", "name", cost->name, "verdict", verdict_names[cost->verdict],
                   "change_percent", json_finite(100 * cost->change), "base",
                   json_finite(cost->base), "new", json_finite(cost->next));
}

static json_t *describe_change(const ProgramChange *change) {
  return json_pack("{ss so so}", "change", program_change_names[change->kind], "name",
                   json_text(change->name), "detail", json_text(change->detail));
}

static json_t *describe_side(const ComparisonSide *side) {
  return json_pack("{so so sI}", "source", json_text(side->label), "flags", json_text(side->flags),
                   "runs", (json_int_t)side->runs);
}

json_t *comparison_json(const Verdicts *comparison) {
  json_t *programs = json_array();
  json_t *times = json_array();
  json_t *costs = json_object();
  json_t *changes = json_array();
  json_t *warnings = json_array();
  for (size_t i = 0; i < comparison->time_count; i++) {
    const TimeRow *time = &comparison->times[i];
    json_add(time->subject == SUBJECT_PROGRAM ? &programs : &times, describe_time(time));
  }
  for (size_t i = 0; i < comparison->cost_count; i++) {
    const CostRow *cost = &comparison->costs[i];
    json_put(&costs, cost->key, describe_cost(cost));
  }
  for (size_t i = 0; i < comparison->change_count; i++) {
    json_add(&changes, describe_change(&comparison->changes[i]));
  }
  for (size_t i = 0; i < comparison->warning_count; i++) {
    json_add(&warnings, json_text(comparison->warnings[i]));
  }
  bool by_time = comparison->measure == BY_TIME;
  return json_pack(
      "{ss so ss so so so so so so so so so}", "verdict", verdict_names[comparison->verdict],
      "reason", json_text(comparison->reason), "by", by_time ? "time" : "cost", "threshold_percent",
      json_finite(100 * comparison->threshold), "confidence_percent",
      json_finite(by_time ? 100 * comparison->confidence : NAN), "base",
      describe_side(&comparison->base), "new", describe_side(&comparison->next), "warnings",
      warnings, "programs", programs, "times", times, "costs", costs, "changes", changes);
}
