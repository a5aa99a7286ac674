// The rule for slow steps, on made-up timelines.
#include "recorder/pace.h"

#include "base/clock.h"
#include "tests/support/assertions.h"
#include "tests/support/random.h"

enum { STEP = 1, HELPER = 2 };

static Pace pace = {.rule = {.slow_factor = 2, .slow_margin = 20 * MILLISECOND}};
static int64_t now, last_id;

static void clear(void) {
  pace_clear(&pace);
}

TestSuite(pace, .fini = clear);

static void follow(RecordType type, int64_t program, SlowStep *slow) {
  int64_t room[(sizeof(BatchRecord) + sizeof(EntryRecord)) / sizeof(int64_t)];
  BatchRecord *batch = (BatchRecord *)room;
  *batch = (BatchRecord){type, 1, .time_ns = now};
  *(EntryRecord *)batch_first_entry(batch) = (EntryRecord){last_id, program};
  ASSERT_OK(pace_follow(&pace, batch, slow));
}

// Returns whether the run ends a slow step.
static bool run(int64_t program, int64_t duration) {
  SlowStep slow = {0};
  last_id++;
  follow(RECORD_REQUESTS, program, &slow);
  now += duration;
  follow(RECORD_RESPONSES, 0, &slow);
  return slow.duration;
}

Test(pace, finds_the_one_slow_step_in_ten_thousand) {
  Random random = {1};
  for (int64_t usual = 100 * MICROSECOND; usual <= SECOND; usual *= 10) {
    for (int i = 0; i < 10000; i++) {
      // Steps vary by half, one in a hundred loses a time slice, and the first are slow to warm up.
      int64_t duration = usual + (int64_t)(random_bits(&random) % (usual / 2));
      if (random_bits(&random) % 100 == 0) duration += 15 * MILLISECOND;
      if (i < 2) duration += 60 * SECOND;
      if (i == 7777) duration = 4 * usual + 50 * MILLISECOND;
      cr_assert_eq(run(usual, duration), i == 7777, "step %d of about %ld ns", i, usual);
    }
  }
}

Test(pace, a_regular_pause_becomes_ordinary) {
  int alarms = 0;
  for (int i = 1; i <= 5000; i++) {
    alarms += run(STEP, i % 100 ? 10 * MILLISECOND : SECOND);
  }
  cr_assert_eq(alarms, 3);
  cr_assert(run(STEP, 3 * SECOND));
}

Test(pace, one_stall_is_one_alarm_however_many_programs_a_step_has) {
  int alarms = 0;
  for (int i = 0; i < 200; i++) {
    alarms += run(HELPER, i == 100 ? SECOND : MILLISECOND) + run(STEP, 10 * MILLISECOND);
  }
  cr_assert_eq(alarms, 1);
}

Test(pace, a_program_that_returns_in_a_later_phase_is_not_slow) {
  for (int i = 0; i < 300; i++) {
    cr_assert_not(run(i / 100 == 1 ? STEP : HELPER, 10 * MILLISECOND));
  }
}
