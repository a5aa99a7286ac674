// The job goes on, and the trace stays valid, when the disk is slow, full or capped.
#include <errno.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "recorder/writer.h"
#include "tests/recorder/training.h"

TRACE_SUITE(limits);

enum { MIB = 1 << 20 };

static atomic_bool stalled;
static atomic_int writes_left = INT32_MAX;

static ssize_t faulty_write(int file, const void *data, size_t size, off_t offset) {
  while (stalled) {
    clock_sleep(MILLISECOND);
  }
  if (--writes_left >= 0) return pwrite(file, data, size, offset);
  errno = ENOSPC;
  return -1;
}

static void use_faulty_disk(void) {
  sqlite3_vfs *disk = sqlite3_vfs_find(NULL);
  cr_assert_eq(disk->xSetSystemCall(disk, "pwrite64", (sqlite3_syscall_ptr)faulty_write),
               SQLITE_OK);
}

static int64_t file_size(const char *path) {
  struct stat file;
  cr_assert_eq(stat(path, &file), 0);
  return file.st_size;
}

static void assert_ends_with(const char *words) {
  const TraceInfo *info = trace_info(open_sound(TRACE));
  cr_assert(!info->complete && strstr(info->end_reason, words), "%s", info->end_reason);
}

// Returns the fault that stopped the recording.
static Status *end_job(Session *session) {
  session_close(session);
  Status *fault = shim_finish(session->driver);
  driver_destroy(session->driver);
  return fault;
}

Test(limits, a_capped_trace_fills_most_of_its_cap) {
  Training job = training_start((CaptureOptions){.max_size = 2 * MIB});
  for (int i = 0; i < 30; i++) {
    upload_noise(job.session, 100 << 10, i + 1);
    training_run(&job, 1);
  }
  recording_end(job.session);
  cr_assert(file_size(TRACE) <= 2 * MIB && file_size(TRACE) > 3 * MIB / 2);
  assert_ends_with("size cap of 2097152 bytes");
  cr_assert_geq(replay_soundly(TRACE).compared, 10);
}

static void send_stats_entries(Writer *writer, int count) {
  MemoryStatsRequest stats = MEMORY_STATS_REQUEST__INIT;
  RequestEntry entry = STREAM_REQUEST__ENTRY__INIT;
  entry.request_case = STREAM_REQUEST__ENTRY__REQUEST_MEMORY_STATS;
  entry.memory_stats = &stats;
  StreamRequest request = STREAM_REQUEST__INIT;
  request.entry = &(RequestEntry *){&entry};
  request.n_entry = 1;
  for (int i = 1; i <= count; i++) {
    entry.operation_id = id_make(1, i);
    writer_request(writer, 0, &request, NO_BYTES);
  }
}

Test(limits, the_cap_holds_for_entries_too) {
  Writer *writer = NULL;
  ASSERT_OK(writer_create(&(TraceOptions){TRACE, .capture = {.max_size = MIB / 2}}, &writer));
  send_stats_entries(writer, 20000);
  writer_destroy(writer);
  cr_assert(file_size(TRACE) <= MIB / 2 && file_size(TRACE) > 3 * MIB / 8);
  assert_ends_with("size cap");
}

Test(limits, a_limit_on_files_at_any_point_is_named_in_the_trace) {
  for (int limit = 224 << 10; limit < MIB; limit += 56 << 10) {
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, RLIM_INFINITY}), 0);
    Training job = training_start((CaptureOptions){0});
    upload_noise(job.session, MIB, 1);
    training_run(&job, 1);
    ASSERT_FAILS(end_job(job.session), STATUS_UNKNOWN, "too large");
    assert_ends_with("too large");
    cr_assert_neq(access(TRACE "-wal", F_OK), 0);
  }
}

Test(limits, a_limit_that_leaves_no_room_to_start_is_an_error_and_no_signal) {
  cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, RLIM_INFINITY}), 0);
  Status *status = writer_create(&(TraceOptions){TRACE}, &(Writer *){NULL});
  cr_assert(strstr(status_message(status), TRACE) && access(TRACE, F_OK) != 0);
  status_free(status);
}

Test(limits, every_write_may_be_the_last) {
  use_faulty_disk();
  bool failed = true;
  for (int writes = 0; failed; writes++) {
    Training job =
        training_start((CaptureOptions){.window = {"jit_axpy", 2, 2}, .checkpoint_interval = 2});
    writes_left = writes;
    training_run(&job, 5);
    Status *fault = end_job(job.session);
    failed = writes_left < 0;
    writes_left = INT32_MAX;
    cr_assert_eq(trace_info(open_sound(TRACE))->complete, !fault, "after %d writes", writes);
    if (fault) ASSERT_FAILS(fault, STATUS_RESOURCE_EXHAUSTED, "full");
    cr_assert(failed || writes > 10);
  }
}

Test(limits, a_failed_allocation_stops_only_the_recording) {
  Training job = training_start((CaptureOptions){0});
  sqlite3_hard_heap_limit64(sqlite3_memory_used() + (100 << 10));
  upload_noise(job.session, MIB, 1);
  training_run(&job, 3);
  ASSERT_FAILS(end_job(job.session), STATUS_RESOURCE_EXHAUSTED, "memory");
  sqlite3_hard_heap_limit64(0);
  assert_ends_with("memory");
}

Test(limits, a_full_queue_drops_and_marks_tensors_if_asked) {
  use_faulty_disk();
  Training job = training_start((CaptureOptions){.queue_size = 2 * MIB, .drops_payloads = true});
  stalled = true;
  upload_noise(job.session, 12 * MIB, 1);
  training_run(&job, 2);
  stalled = false;
  recording_end(job.session);
  ASSERT_SQL("SELECT bytes FROM entries WHERE length(request_payload) = 8", "12582912");
  cr_assert_str_eq(meta(TRACE, "dropped_payloads"), "1");
  ReplayResult result = replay_soundly(TRACE);
  cr_assert(result.made_up == 1 && result.compared == 2);
}

static void *resume_disk(UNUSED void *argument) {
  clock_sleep(100 * MILLISECOND);
  stalled = false;
  return NULL;
}

Test(limits, a_full_queue_otherwise_loses_nothing) {
  use_faulty_disk();
  Session *session = capture_start((CaptureOptions){.queue_size = MIB});
  stalled = true;
  pthread_t thread;
  ASSERT_OK(thread_start(&thread, "disk", resume_disk, NULL));
  upload_noise(session, 12 * MIB, 1);
  cr_assert_not(stalled);
  pthread_join(thread, NULL);
  recording_end(session);
  ASSERT_SQL("SELECT sum(size) FROM chunks", "12582912");
}

Test(limits, a_chunk_that_the_trace_has_takes_no_room_in_the_queue) {
  use_faulty_disk();
  Session *session = capture_start((CaptureOptions){.queue_size = 4 * MIB, .drops_payloads = true});
  stalled = true;
  for (int i = 0; i < 16; i++) {
    upload_noise(session, MIB, 1);
  }
  stalled = false;
  recording_end(session);
  cr_assert_eq(trace_info(open_sound(TRACE))->dropped_payloads, 0);
  ASSERT_SQL("SELECT sum(size) FROM chunks", "1048576");
}

Test(limits, without_tensors_a_stalled_disk_ends_the_trace_and_never_blocks) {
  use_faulty_disk();
  Writer *writer = NULL;
  ASSERT_OK(writer_create(&(TraceOptions){TRACE, .capture = {PAYLOADS_HASH, .queue_size = MIB}},
                          &writer));
  stalled = true;
  send_stats_entries(writer, 100000);
  cr_assert_not(writer_is_recording(writer));
  stalled = false;
  writer_destroy(writer);
  assert_ends_with("later entries were dropped");
  ASSERT_SQL("SELECT count(*) > 5000 FROM entries", "1");
}
