// Buffers on sim://: layouts, sizes, HBM, and compute=none.
#include <string.h>

#include "simulator/device/simulator.h"
#include "tests/support/assertions.h"
#include "tests/support/builder.h"
#include "tests/support/random.h"
#include "tests/support/session.h"

static Driver *driver;
static Session *session;

static Status *start(const char *text) {
  Uri uri;
  TRY(uri_parse(test_arena(), text, &uri));
  TRY(simulator_open(&uri, &driver));
  session = session_open(driver);
  return NULL;
}

static void stop(void) {
  if (session) session_close(session);
  driver_destroy(driver);
}

TestSuite(memory, .fini = stop, .timeout = 60);

static const TransferFromDeviceResponse *download(int64_t buffer) {
  int64_t id = SUBMIT(0, entry_download, buffer);
  ASSERT_OK(session_status(session, id));
  return session_response(session, id)->transfer_from;
}

static const MemoryStatsResponse *statistics(void) {
  return session_response(session, SUBMIT(0, entry_memory_stats, 0))->memory_stats;
}

Test(memory, bad_options_are_named) {
  ASSERT_FAILS(start("sim://?numeric=exact"), STATUS_INVALID_ARGUMENT, "no option \"numeric\"");
  ASSERT_FAILS(start("sim://?executor=async"), STATUS_INVALID_ARGUMENT, "task, sync");
  ASSERT_FAILS(start("sim://?threads=0"), STATUS_INVALID_ARGUMENT, "threads=0");
  ASSERT_FAILS(start("sim://?slowdown=0.5"), STATUS_INVALID_ARGUMENT, "slowdown=0.5");
  ASSERT_FAILS(start("sim://v5e-256?slices=1000"), STATUS_INVALID_ARGUMENT, "from 1 to 256");
}

Test(memory, transfers_follow_a_buffers_layout_and_size) {
  ASSERT_OK(start("sim://"));
  RequestEntry *column_major = entry_alloc(session, 0, SHAPE(TYPE_U8, 2, 3));
  column_major->alloc->shape->layout->minor_to_major = (int64_t *)INTS(0, 1).at;
  int64_t columns = session_submit(session, 0, column_major);
  int64_t rows = SUBMIT(0, entry_alloc, 1, SHAPE(TYPE_U8, 2, 3));
  cr_assert_arr_eq(download(rows)->data.data, ((uint8_t[6]){0}), 6);
  SUBMIT(0, entry_upload, columns, "adbecf", 6);
  SUBMIT(0, entry_copy, columns, rows);
  cr_assert_arr_eq(download(rows)->data.data, "abcdef", 6);
  cr_assert_arr_eq(download(columns)->data.data, "adbecf", 6);
  ASSERT_FAILS(STATUS(0, entry_upload, columns, "short", 5), STATUS_INVALID_ARGUMENT,
               "5 bytes for a buffer of 6 bytes (u8[2,3])");
  cr_assert_arr_eq(download(rows)->data.data, "abcdef", 6);
}

Test(memory, a_full_core_lists_its_largest_arrays_with_their_padding) {
  ASSERT_OK(start("sim://?hbm=1M"));
  SUBMIT(0, entry_alloc, 0, SHAPE(TYPE_F32, 16));
  SUBMIT(0, entry_alloc, 0, SHAPE(TYPE_F32, 129, 129));
  cr_assert_eq(statistics()->bytes_in_use, 512 + 136 * 256 * 4);
  ASSERT_FAILS(STATUS(0, entry_alloc, 0, SHAPE(TYPE_F32, 512, 512)), STATUS_RESOURCE_EXHAUSTED,
               "1. Size: 136.0K\n     Shape: f32[129,129]\n     Unpadded size: 65.0K\n"
               "     Extra memory due to padding: 71.0K (2.1x expansion)\n  2. Size: 512B");
  ASSERT_OK(STATUS(0, entry_alloc, 1, SHAPE(TYPE_F32, 512, 512)));
}

Test(memory, with_defragmentation_whatever_fits_is_allocated) {
  enum { UNITS = 64, UNIT = 1024, SLOTS = 24 };
  ASSERT_OK(start("sim://?hbm=256K"));
  Random random = {6};
  int64_t handles[SLOTS] = {0}, sizes[SLOTS] = {0}, used = 0;
  for (int step = 0; step < 800; step++) {
    int64_t slot = random_between(&random, 0, SLOTS - 1);
    if (handles[slot]) SUBMIT(0, entry_dealloc, handles[slot]);
    used -= sizes[slot];
    int64_t wanted = random_between(&random, 1, 8);
    RequestEntry *alloc = entry_alloc(session, 0, SHAPE(TYPE_F32, wanted * UNIT));
    alloc->alloc->defragment = true;
    handles[slot] = session_submit(session, 0, alloc);
    sizes[slot] = used + wanted <= UNITS ? wanted : 0;
    used += sizes[slot];
    ASSERT_FAILS(session_status(session, handles[slot]),
                 sizes[slot] ? STATUS_OK : STATUS_RESOURCE_EXHAUSTED, "");
  }
  for (int slot = 0; slot < SLOTS; slot++) {
    SUBMIT(0, entry_dealloc, handles[slot]);
  }
  cr_assert_eq(statistics()->largest_free_block_bytes, 256 << 10);
}

Test(memory, without_computing_only_small_uploads_are_kept) {
  ASSERT_OK(start("sim://?compute=none"));
  static const float ones[1 << 15] = {1};
  int64_t large = SUBMIT(0, entry_alloc, 0, SHAPE(TYPE_F32, COUNT_OF(ones)));
  int64_t copy = SUBMIT(0, entry_alloc, 0, SHAPE(TYPE_F32, COUNT_OF(ones)));
  int64_t small = SUBMIT(0, entry_alloc, 0, SHAPE(TYPE_F32));
  SUBMIT(0, entry_upload, large, ones, sizeof ones);
  SUBMIT(0, entry_upload, small, ones, sizeof *ones);
  SUBMIT(0, entry_copy, large, copy);
  cr_assert(download(copy)->uncomputed && __builtin_isnan(*(float *)download(copy)->data.data));
  cr_assert(!download(small)->uncomputed && *(float *)download(small)->data.data == 1);
}
