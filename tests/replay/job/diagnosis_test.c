// Clocks, stragglers and divergence, in jobs whose every time the test sets.
#include <math.h>
#include <string.h>

#include "replay/report/overview.h"
#include "tests/replay/job/staging.h"
#include "tests/support/written.h"

TRACE_SUITE(diagnosis);

#define DAY (SECOND * 24 * 3600)

enum { COUNT = 4 };

static int64_t stops[COUNT];
static JobFindings findings;

static const char *steps(int count) {
  return memset(arena_alloc(test_arena(), count + 1, 1), 's', count);
}

static Diagnosis diagnose(StagedJob job, int64_t *wanted_stops) {
  static int folders;
  job.name = "staged";
  if (!job.process_count) job.process_count = COUNT;
  TracePaths processes = stage(arena_printf(test_arena(), "job-%d", folders++), &job);
  Diagnosis diagnosis;
  ASSERT_OK(job_diagnose(test_arena(), processes, (Progress){0}, &diagnosis, wanted_stops));
  ASSERT_OK(job_findings(test_arena(), &diagnosis, &findings));
  return diagnosis;
}

// Of the first job, the launches that come before each process's stop.
static const char *launches_replayed(void) {
  const char *text = "";
  for (int i = 0; i < COUNT; i++) {
    const char *query = arena_printf(
        test_arena(), "SELECT count(*) FROM entries WHERE kind = 'launch' AND seq < %lld",
        stops[i] ? (long long)stops[i] : INT32_MAX);
    text = arena_printf(test_arena(), "%s%s", text,
                        sql(arena_printf(test_arena(), "job-0/%d.trace", i), query));
  }
  return text;
}

Test(diagnosis, a_delay_is_pinned_on_its_process_whatever_the_clocks_say) {
  for (int slow = 0; slow < COUNT; slow++) {
    StagedJob job = {
        .script = steps(21),
        .processes = {{.clock_error = DAY}, {.clock_error = -400 * DAY}, {.clock_error = 3}}};
    job.processes[slow].delay = 4 * MILLISECOND;
    Diagnosis found = diagnose(job, stops);
    cr_assert(found.straggler == slow && found.shared_launches == 21 && !findings.divergence);
    for (int i = 0; i < COUNT; i++) {
      const ProcessDiagnosis *process = &found.processes[i];
      cr_assert(process->is_aligned && !stops[i]);
      cr_assert_float_eq(process->clock_offset_ns, (double)(job.processes[i].clock_error - DAY),
                         10);
      cr_assert_eq(process->late_launches, i == slow ? 20 : 0);
      cr_assert_float_eq(process->delay_ns, i == slow ? 80e6 : 0, 1);
    }
  }
  assert_has(findings.straggler, "process 3 is the straggler: it came last to 20 of 20");
}

Test(diagnosis, nobody_is_blamed_for_noise_a_slow_start_or_a_drifting_clock) {
  for (int count = 2; count <= 5; count++) {
    StagedJob job = {
        .script = steps(12 * count), .jitter = 20 * MILLISECOND, .process_count = count};
    job.processes[1].first_delay = 10 * SECOND;
    cr_assert_eq(diagnose(job, NULL).straggler, -1);
  }
  // The clocks part by 13 ms in all, and by 0.3 ms in 32 launches.
  Diagnosis found = diagnose(
      (StagedJob){.script = steps(1300), .process_count = 2, .processes[1].drift = 2e-3}, NULL);
  cr_assert(!findings.straggler && !found.processes[0].late_launches &&
            !found.processes[1].late_launches);
}

Test(diagnosis, stragglers_show_through_noise_and_each_other) {
  StagedJob job = {.script = steps(120), .jitter = 3 * MILLISECOND, .process_count = 6};
  job.processes[1].delay = job.processes[4].delay = 6 * MILLISECOND;
  Diagnosis found = diagnose(job, NULL);
  for (int i = 0; i < job.process_count; i++) {
    cr_assert_eq(found.processes[i].straggles, i == 1 || i == 4, "process %d", i);
  }
}

Test(diagnosis, one_long_wait_is_enough) {
  StagedJob job = {.script = "ss", .processes[2].delay = SECOND};
  cr_assert_eq(diagnose(job, NULL).straggler, 2);
  job.processes[2].delay = 20 * MILLISECOND;
  cr_assert_eq(diagnose(job, NULL).straggler, -1);
}

Test(diagnosis, launches_of_some_processes_pair_among_those) {
  StagedJob job = {.script = "slpppppppppppps",
                   .processes = {{"ss"}, {"sllls"}, [3] = {.delay = 9 * MILLISECOND}}};
  Diagnosis found = diagnose(job, stops);
  cr_assert(found.straggler == 3 && found.shared_launches == 14 && !findings.divergence);
}

Test(diagnosis, a_skipped_launch_is_found_whoever_skips_it) {
  for (int skipper = 0; skipper < COUNT; skipper++) {
    StagedJob job = {.script = "slsesse"};
    job.processes[skipper].script = "sssse";
    job.processes[skipper].clock_error = -DAY;
    Parting parting = diagnose(job, stops).divergence;
    cr_assert(parting.number == 3 && parting.hung && parting.faction_count == 2);
    cr_assert(parting.factions[1].process_count == 1 &&
              parting.factions[1].processes[0] == skipper);
    cr_assert_str_eq(parting.factions[0].program, "jit_eval");
    cr_assert_str_eq(parting.factions[1].program, "jit_step");
    if (skipper == 0) cr_assert_str_eq(launches_replayed(), "2333");
  }
  assert_has(findings.divergence,
             "launch 3, which never succeeded: processes 0-2 launched jit_eval");
}

Test(diagnosis, a_missing_last_launch_is_found) {
  diagnose((StagedJob){.script = "sss", .processes[0].script = "ss"}, stops);
  assert_has(findings.divergence,
             "launch 3, which never succeeded: processes 1-3 launched jit_step");
  assert_has(findings.divergence, "process 0 never launched it");
  cr_assert_str_eq(launches_replayed(), "2222");
}

Test(diagnosis, a_trace_that_is_cut_short_is_no_divergence_and_hides_none) {
  StagedJob job = {.script = "spsps", .processes = {{"sss"}, {"sss"}, {.last_recorded = 1}}};
  diagnose(job, stops);
  cr_assert_null(findings.divergence);
  cr_assert_str_eq(launches_replayed(), "1111");
  job = (StagedJob){.script = "ssss", .processes = {{.last_recorded = 1}, {"ssse"}}};
  cr_assert_eq(diagnose(job, NULL).divergence.number, 4);
  assert_has(findings.divergence, "process 0 did not get that far");
}

Test(diagnosis, excerpts_that_start_apart_are_paired_by_number) {
  StagedJob job = {.script = "sesesesss",
                   .processes = {{.first_recorded = 2},
                                 {.first_recorded = 1},
                                 {"sesesesse", .first_recorded = 3},
                                 {.first_recorded = 2}}};
  Diagnosis found = diagnose(job, NULL);
  cr_assert(found.divergence.number == 9 && found.divergence.factions[1].processes[0] == 2);
  cr_assert_float_eq(found.processes[2].clock_offset_ns, 0, 1);
  TracePaths processes;
  ASSERT_OK(trace_job(test_arena(), "job-0", &processes));
  ASSERT_FAILS(job_diagnose(test_arena(), processes, (Progress){0}, &found, stops),
               STATUS_FAILED_PRECONDITION, "start at different launches (3 and 2)");
}

Test(diagnosis, the_overview_adds_up_the_processes) {
  stage("job", &(StagedJob){"staged", steps(11), .process_count = 3,
                            .processes[1].delay = 8 * MILLISECOND});
  Overview overview;
  ASSERT_OK(overview_make("job", (Progress){0}, &overview));
  int launches = 0;
  int executions = 0;
  int straggler = -1;
  double median_ns = 0;
  double total_ns = 0;
  json_unpack(json_keep(overview_json(&overview)), "{s{si} s[{si sf sf}] s{si}}", "ops", "launch",
              &launches, "programs", "executions", &executions, "median_service_ns", &median_ns,
              "total_service_ns", &total_ns, "job", "straggler", &straggler);
  cr_assert(launches == 33 && executions == 33 && straggler == 1);
  cr_assert(median_ns == 13e6 && total_ns == 11 * (5e6 + 13e6 + 13e6));
  assert_has(WRITTEN(ASSERT_OK(overview_write(&overview, stream))), "process 1 is the straggler");
  overview_destroy(&overview);
}
