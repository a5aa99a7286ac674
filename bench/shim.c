// What the shim adds to a small entry, request and response together, on the caller's thread.
#include "recorder/shim.h"

#include "base/clock.h"
#include "bench/figure.h"
#include "bench/workload.h"

// A burst fits in the writer's queue, so that this measures the shim and not the writer.
enum { BURST = 49000, ROUNDS = 15 };

typedef struct Costs {
  double wall[ROUNDS];
  double processor[ROUNDS];
} Costs;

static void measure(Driver *driver, Costs *costs, int round) {
  int64_t wall = clock_now();
  int64_t processor = thread_time();
  workload_run_small(driver, BURST);
  costs->processor[round] = (double)(thread_time() - processor) / BURST;
  costs->wall[round] = (double)(clock_now() - wall) / BURST;
}

static bool report(const char *name, double *with, double *without) {
  double bare = median(without, ROUNDS);
  return figure_report((Figure){name, median(with, ROUNDS) - bare, "ns/entry", AT_MOST, 1000,
                                "the calls without the shim", bare});
}

int main(void) {
  Costs without;
  Costs with;
  for (int round = 0; round < ROUNDS; round++) {
    Driver *shim = NULL;
    require(shim_create(idle_driver(), &(ShimOptions){scratch_path(), .overwrite = true}, &shim));
    measure(idle_driver(), &without, round);
    measure(shim, &with, round);
    require(shim_finish(shim));
    driver_destroy(shim);
  }
  bool met = report("added by the shim, wall time", with.wall, without.wall);
  met &= report("added by the shim, caller's processor time", with.processor, without.processor);
  return !met;
}
