// What a comparison found: all that a report shows. See docs/reference/comparing.md.
//
// Text may come from a trace, and so may hold any bytes. Changes are fractions: 0.1 is 10% more.
#pragma once

#include <stdbool.h>

#include "replay/series.h"

// From the worst to the least notable. A whole comparison has one of the first four.
typedef enum Verdict {
  VERDICT_REGRESSED,
  VERDICT_INCONCLUSIVE,
  VERDICT_IMPROVED,
  VERDICT_UNCHANGED,
  VERDICT_NEGLIGIBLE,  // It may have changed, but it takes too little time for that to matter.
  VERDICT_TOO_FEW_SAMPLES,
  VERDICT_NEW,
  VERDICT_MISSING,
  VERDICT_COUNT,
} Verdict;

extern const char *const verdict_names[VERDICT_COUNT];

typedef enum Measure { BY_TIME, BY_COST } Measure;

typedef enum Subject {
  SUBJECT_PROGRAM,   // Service times.
  SUBJECT_TRANSFER,  // Service times of one direction and size.
  SUBJECT_COMPILES,  // Service times. The change is that of their sum.
  SUBJECT_STEP,      // From one run of the main program to the next. The change is of the mean.
  SUBJECT_RUN,       // One sample for each run, without its compiles.
  SUBJECT_COUNT,
} Subject;

extern const char *const subject_names[SUBJECT_COUNT];  // "program"

typedef struct Times {
  const Series *series;  // NULL if this side has no samples.
  double median_ns;
  double tail_ns;  // The 95th percentile.
} Times;

// `change` is NAN if a side has no samples. The interval's ends are NAN if there are too few, and
// `high` may be infinite.
typedef struct Estimate {
  double change;
  double low;
  double high;
} Estimate;

typedef struct TimeRow {
  Subject subject;
  const char *name;  // A program's, or "uploads", "whole run" and so on.
  Times base;
  Times next;
  Estimate typical;  // Of the median, unless the subject says otherwise. It decides the verdict.
  Estimate tail;
  const char *unit;  // What the intervals take as independent: "runs", "blocks"... or NULL.
  double added_ns;   // To one run; negative if it is saved.
  Verdict verdict;
  // Of a program, and NULL for a side that lacks it:
  const char *base_fingerprint;
  const char *next_fingerprint;
} TimeRow;

typedef enum CostUnit { COST_COUNT, COST_BYTES, COST_FLOPS, COST_NANOSECONDS } CostUnit;

// For one run. The only time among them is the roofline estimate, whose name says that it is one.
typedef struct CostRow {
  const char *key;   // For JSON: "host_round_trips".
  const char *name;  // "host round trips"
  CostUnit unit;
  Verdict verdict;
  double base;
  double next;
  double change;  // Infinite if only `base` is 0.
} CostRow;

typedef enum ProgramChangeKind {
  PROGRAM_RECOMPILED,  // Its name is on both sides, but this form of it, or of its compiles, is
                       // not.
  PROGRAM_NEW,
  PROGRAM_MISSING,
  PROGRAM_CHANGE_COUNT,
} ProgramChangeKind;

extern const char *const program_change_names[PROGRAM_CHANGE_COUNT];  // "recompiled"

typedef struct ProgramChange {
  ProgramChangeKind kind;
  const char *name;
  const char *detail;  // "parameter 2 was f32[32,8] and is f32[17,8]", or NULL.
} ProgramChange;

typedef struct ComparisonSide {
  const char *label;  // A path, URI or command.
  const char *flags;  // Its effective flags, from `bench`; else NULL.
  int64_t runs;
} ComparisonSide;

typedef struct Verdicts {
  Measure measure;
  Verdict verdict;
  const char *reason;  // Why it is inconclusive, else NULL.
  bool is_open;        // It is inconclusive, and more runs could settle it.
  double threshold;
  double confidence;  // That all the intervals hold together: 0.95. By time only.
  ComparisonSide base;
  ComparisonSide next;
  TimeRow *times;  // By time only. The worst first.
  size_t time_count;
  CostRow *costs;  // By cost only. The worst first.
  size_t cost_count;
  ProgramChange *changes;  // In the order of their kinds.
  size_t change_count;
  const char **warnings;
  size_t warning_count;
} Verdicts;
