// One table of a pass's counts gives both the sentences and the JSON members.
#include "cli/replay_report.h"

#include <inttypes.h>
#include <stdio.h>

static const struct {
  const char *key;
  size_t offset;
  const char *remark;  // Comes before the count unless that is 0; NULL for none.
} counts[] = {
    {"entries", offsetof(ReplayResult, entries)},
    {"measured_entries", offsetof(ReplayResult, measured_entries)},
    {"measured_runs", offsetof(ReplayResult, measured_runs)},
    {"duration_ns", offsetof(ReplayResult, times.total)},
    {"measured_ns", offsetof(ReplayResult, times.measured)},
    {"compile_ns", offsetof(ReplayResult, times.compiling)},
    {"convert_ns", offsetof(ReplayResult, times.converting)},
    {"read_ns", offsetof(ReplayResult, times.reading)},
    {"compiles", offsetof(ReplayResult, compiles)},
    {"compiled_from_source", offsetof(ReplayResult, from_source),
     "refused executables whose source was sent instead"},
    {"converted", offsetof(ReplayResult, converted),
     "arrays converted for the back end's shardings or layouts, off the clock"},
    {"made_up", offsetof(ReplayResult, made_up),
     "inputs made up, since the trace does not hold their contents"},
    {"failed_again", offsetof(ReplayResult, failed_again),
     "entries that failed, as in the recording"},
    {"unjudged", offsetof(ReplayResult, unjudged), "entries with no outcome to compare"},
    {"checkpoints", offsetof(ReplayResult, checkpoints), "checkpoints restored and checked"},
    {"compared", offsetof(ReplayResult, compared)},
    {"compared_as_bytes", offsetof(ReplayResult, untyped),
     "results of unknown type, compared byte by byte"},
    {"unchecked_made_up", offsetof(ReplayResult, unchecked_made_up),
     "results that cannot be checked, since they may stem from made-up inputs"},
    {"unchecked_missing", offsetof(ReplayResult, unchecked_missing),
     "results that cannot be checked, since the trace does not hold their contents"},
    {"unchecked_uncomputed", offsetof(ReplayResult, unchecked_uncomputed),
     "results that cannot be checked, since a back end did not compute them"},
    {"findings", offsetof(ReplayResult, finding_count)},
};

static int64_t count_at(const ReplayResult *result, size_t index) {
  return *(const int64_t *)((const char *)result + counts[index].offset);
}

json_t *describe_pass(const PassReport *pass) {
  const ReplayResult *result = pass->result;
  const Finding *first = &result->first;
  json_t *finding = json_null();
  if (result->finding_count) {
    finding = json_pack("{sI sI ss so}", "id", (json_int_t)first->id, "seq", (json_int_t)first->seq,
                        "kind", entry_table[first->kind].name, "difference",
                        json_text(status_message(first->difference)));
  }
  json_t *object = json_pack("{so sb so}", "path", json_text(pass->path), "complete",
                             pass->trace->complete, "first_finding", finding);
  for (size_t i = 0; i < COUNT_OF(counts); i++) {
    json_object_set_new(object, counts[i].key, json_integer(count_at(result, i)));
  }
  return object;
}

static void print_times(const PassReport *pass) {
  const ReplayResult *result = pass->result;
  bool warms_up = pass->kind == PASS_WARM_UP;
  printf("%s: %s %" PRId64 " entries in %s%s\n", pass->path,
         warms_up ? "warmed up with" : "replayed", result->entries,
         DURATION_TEXT((double)result->times.total),
         pass->trace->complete ? "" : "; the trace is incomplete");
  if (result->compiles) {
    printf("  compiled %" PRId64 " program%s in %s\n", result->compiles,
           result->compiles == 1 ? "" : "s", DURATION_TEXT((double)result->times.compiling));
  }
  if (warms_up) return;
  printf("  measured %" PRId64 " entries, with %" PRId64 " run%s, in %s\n",
         result->measured_entries, result->measured_runs, result->measured_runs == 1 ? "" : "s",
         DURATION_TEXT((double)result->times.measured));
}

static void print_verdict(const PassReport *pass) {
  const ReplayResult *result = pass->result;
  int64_t unchecked =
      result->unchecked_made_up + result->unchecked_missing + result->unchecked_uncomputed;
  if (result->finding_count) {
    const Finding *first = &result->first;
    printf("  %" PRId64 " %s from the recording; the first is entry %" PRId64 " (%s):\n  ",
           result->finding_count, result->finding_count == 1 ? "differs" : "differ", first->id,
           entry_table[first->kind].name);
    print_text(status_message(first->difference));
    putchar('\n');
  } else if (result->compared) {
    printf("  verified: %" PRId64 " of %" PRId64 " results match the recording%s\n",
           result->compared, result->compared + unchecked,
           pass->options->tolerances.bit_for_bit ? " bit for bit" : "");
  } else if (result->unchecked_uncomputed) {
    puts("  nothing was verified");
  } else if (pass->options->verify) {
    printf("  nothing was verified: %s\n",
           unchecked ? "record with full payloads, or with checkpoints"
                     : "the trace holds no download and no transfer to the host");
  }
}

void print_pass(const PassReport *pass) {
  print_times(pass);
  for (size_t i = 0; i < COUNT_OF(counts); i++) {
    int64_t count = count_at(pass->result, i);
    if (count && counts[i].remark) printf("  %s: %" PRId64 "\n", counts[i].remark, count);
  }
  print_verdict(pass);
  fflush(stdout);
}

void print_variables(const RestoredVariables *variables) {
  for (size_t i = 0; i < variables->count; i++) {
    const RestoredVariable *variable = &variables->at[i];
    printf("from the %s: %s=", variable->from_uri ? "URI" : "trace", variable->name);
    print_text(variable->value);
    putchar('\n');
  }
  fflush(stdout);
}

json_t *describe_variables(const RestoredVariables *variables) {
  json_t *object = json_object();
  for (size_t i = 0; i < variables->count; i++) {
    json_object_set_new(object, variables->at[i].name, json_text(variables->at[i].value));
  }
  return object;
}

Status *report_gaps(const char *path, Trace *trace, bool quiet, json_t *gaps) {
  for (int64_t seq = 1; seq <= trace_info(trace)->row_count[TABLE_GAPS]; seq++) {
    GapRow gap;
    TRY(trace_row(trace, TABLE_GAPS, seq, &gap));
    json_array_append_new(gaps, json_pack("{so so sI}", "path", json_text(path), "reason",
                                          json_text(gap.reason), "count", (json_int_t)gap.count));
    if (quiet) continue;
    printf("%s: the recording has a gap: ", path);
    print_text(gap.reason);
    printf(" (times: %" PRId64 ")\n", gap.count);
  }
  return NULL;
}
