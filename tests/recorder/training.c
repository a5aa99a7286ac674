// The example program, driven as PJRT would drive it.
#include "tests/recorder/training.h"

#include <stdlib.h>
#include <string.h>

#include "api/schemes.h"
#include "recorder/check.h"
#include "tests/support/random.h"

const float training_x[TRAINING_ELEMENTS] = {1001.5F, 2002.25F, 3003.5F, 4004.75F};

Session *capture_start(CaptureOptions capture) {
  Driver *driver = NULL;
  ASSERT_OK(driver_open(TRAINING_URI, &driver));
  TraceOptions options = {TRACE, .overwrite = true, .back_end = TRAINING_URI, .capture = capture};
  ASSERT_OK(shim_create(driver, &options, &driver));
  return session_open(driver);
}

static int64_t upload(Session *session, int stream, Shape shape, const void *data) {
  int64_t buffer = SUBMIT(stream, entry_alloc, 0, shape);
  ASSERT_OK(STATUS(stream, entry_upload, buffer, data, shape_bytes(shape)));
  return buffer;
}

Training training_start(CaptureOptions capture) {
  return training_start_in(capture_start(capture));
}

Training training_start_in(Session *session) {
  Bytes program = file_read(source_path("examples/axpy.hlo"));
  RequestEntry *compile = entry_compile(session, program, 1);
  compile->compile->has_describe = compile->compile->describe = true;
  compile->compile->has_format = true;
  compile->compile->format = PROGRAM_FORMAT__HLO_MODULE;
  Training job = {session, session_submit(session, 1, compile)};
  ASSERT_OK(session_status(session, job.program));
  job.a = upload(session, 0, SHAPE(TYPE_F32), &(float){2});
  job.x = upload(session, 1, SHAPE(TYPE_F32, TRAINING_ELEMENTS), training_x);
  job.y = upload(session, 0, SHAPE(TYPE_F32, TRAINING_ELEMENTS), (float[TRAINING_ELEMENTS]){0});
  return job;
}

void training_run(Training *job, int steps) {
  Session *session = job->session;
  for (int i = 0; i < steps; i++) {
    RequestEntry *launch =
        entry_launch(session, job->program, HANDLES(job->a, job->x, job->y), 2, HANDLES(job->y));
    job->launch = session_submit(session, 2, entry_after(launch, HANDLES(job->launch)));
    job->y = job->launch + 1;
    job->steps++;
    const ResponseEntry *sum = session_response(session, SUBMIT(3, entry_download, job->y + 1));
    ASSERT_OK(status_from_message(sum->status));
    float expected = 2 * 10012 * (float)job->steps;
    cr_assert_arr_eq(sum->transfer_from->data.data, &expected, sizeof expected);
    ASSERT_OK(STATUS(3, entry_dealloc, job->y + 1));
  }
}

int64_t upload_noise(Session *session, size_t size, uint64_t seed) {
  uint64_t *words = ARENA_ARRAY(test_arena(), uint64_t, size / 8);
  Random random = {seed};
  for (size_t i = 0; i < size / 8; i++) {
    words[i] = random_bits(&random);
  }
  return upload(session, 0, SHAPE(TYPE_U8, size), words);
}

void fail_on_damage(UNUSED void *context, Status *damage) {
  ASSERT_OK(damage);
}

static void close_trace(void *trace) {
  trace_close(trace);
}

Trace *open_sound(const char *path) {
  Trace *trace = NULL;
  ASSERT_OK(trace_open(path, &trace));
  arena_defer(test_arena(), close_trace, trace);
  ASSERT_OK(trace_check(trace, fail_on_damage, NULL));
  return trace;
}

ReplayResult replay_soundly(const char *path) {
  Driver *driver = NULL;
  ASSERT_OK(driver_open(TRAINING_URI, &driver));
  ReplayOptions options = {.verify = true, .tolerances = tolerances_default()};
  ReplayResult result;
  ASSERT_OK(replay_trace(open_sound(path), driver, &options, &result));
  ASSERT_OK(result.first.difference);
  driver_destroy(driver);
  return result;
}

const char *meta(const char *path, const char *key) {
  return sql(path, arena_printf(test_arena(), "SELECT value FROM meta WHERE key = '%s'", key));
}
