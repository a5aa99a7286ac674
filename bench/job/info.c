// The time and memory of `tpurr info` on a large job. Usage: job_info TPURR [PROCESSES]
//
// The job takes 6 GB in the current folder while it runs.
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "bench/figure.h"
#include "bench/workload.h"
#include "recorder/database.h"
#include "tests/replay/job/staged.h"

enum { ENTRIES = 100000, STRAGGLER = 1, OPEN_FILES = 64 };

static char folder[] = "job-XXXXXX";
static char script[ENTRIES / STAGED_STEP_ENTRIES + 1];
static StagedJob job = {"bench", script, .process_count = STAGED_MOST_PROCESSES,
                        .processes[STRAGGLER].delay = 2 * MILLISECOND};

// Valid until the next call.
static const char *path_of(int process) {
  static char path[sizeof folder + 32];
  snprintf(path, sizeof path, "%s/%d.trace", folder, process);
  return path;
}

static void remove_job(void) {
  for (int i = 0; i < job.process_count; i++) {
    remove(path_of(i));
  }
  remove(folder);
}

// The punctual processes differ only in their index and their wall clock.
static void copy_first(int process) {
  int source = open(path_of(0), O_RDONLY);
  int target = open(path_of(process), O_WRONLY | O_CREAT, 0600);
  for (ssize_t sent = 1; sent;) {
    sent = sendfile(target, source, NULL, 1 << 30);
    if (sent < 0) require(status_from_errno("write %s", path_of(process)));
  }
  close(target);
  close(source);
  char sql[256];
  snprintf(sql, sizeof sql,
           "PRAGMA synchronous = OFF; DELETE FROM meta_checksums;"
           "UPDATE meta SET value = %d WHERE key = 'process_index';"
           "UPDATE meta SET value = value + %d * 1000000000 WHERE key = 'start_wall_ns'",
           process, process);
  sqlite3 *database = NULL;
  sqlite3_open(path_of(process), &database);
  require(database_run(database, sql));
  database_close(database);
}

static void write_job(void) {
  if (!mkdtemp(folder)) require(status_from_errno("create %s", folder));
  atexit(remove_job);
  memset(script, 's', sizeof script - 1);
  for (int i = 0; i < job.process_count; i++) {
    if (i > STRAGGLER) {
      copy_first(i);
    } else {
      require(staged_job_write(&job, i, path_of(i)));
    }
  }
}

// Scaled up from a few traces.
static double seconds_to_read_job(void) {
  enum { SAMPLES = 4 };
  double seconds = 0;
  for (int i = 0; i < SAMPLES; i++) {
    seconds += seconds_to_read(path_of(i % job.process_count));
  }
  return seconds * job.process_count / SAMPLES;
}

static void check_report(void) {
  json_t *report = json_load_file(scratch_path(), 0, NULL);
  json_int_t entries = 0;
  int straggler = -1;
  json_unpack(report, "{sI s{si}}", "entries", &entries, "job", "straggler", &straggler);
  json_decref(report);
  if (entries >= (json_int_t)ENTRIES * job.process_count && straggler == STRAGGLER) return;
  require(status_new(STATUS_INTERNAL, "the report has the wrong count or the wrong straggler"));
}

static bool measure(const char *tpurr, double peer_seconds) {
  const char *words[] = {tpurr, "info", folder, "--json", NULL};
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){OPEN_FILES, OPEN_FILES});
  Usage usage = usage_of(words, scratch_path());
  check_report();
  printf("%d traces of %d entries, with at most %d open files:\n", job.process_count, ENTRIES,
         OPEN_FILES);
  bool quick = figure_report((Figure){"info on the job", usage.seconds, "s", AT_MOST, 30,
                                      "reading the rows on one thread", peer_seconds});
  bool small =
      figure_report((Figure){"its peak resident size", usage.peak_bytes / 1e6, "MB", AT_MOST, 500});
  return quick && small;
}

int main(int argc, char **argv) {
  if (argc > 2) job.process_count = (int)strtol(argv[2], NULL, 10);
  if (argc < 2 || job.process_count <= STRAGGLER || job.process_count > STAGED_MOST_PROCESSES) {
    require(status_new(STATUS_INVALID_ARGUMENT, "usage: job_info TPURR [PROCESSES, 2 to 256]"));
  }
  write_job();
  return measure(argv[1], seconds_to_read_job()) ? 0 : 1;
}
