// A back end of two cores whose one program is sharded as the test says.
//
// Whatever is compiled takes an f32[4,6], and adds to each element its row-major position and
// `drift`. It has two partitions, and the name of its text.
#pragma once

#include <stdatomic.h>

#include "tests/support/session.h"

enum { TILER_CORES = 2, TILER_ROWS = 4, TILER_COLUMNS = 6 };

typedef enum Cut { BY_ROWS, BY_COLUMNS, BY_ROWS_REVERSED, UNCUT } Cut;

typedef struct Tiling {
  Cut cut;
  bool column_major;
} Tiling;

typedef struct Tiler {
  Tiling input;
  Tiling output;
  float drift;
  bool hides_shardings;
  bool refuses_executables;
  int64_t compile_time;
  int64_t run_time;
  // What the back end has seen:
  atomic_int compiles;
  atomic_int runs;
  atomic_int buffers;
  atomic_int most_buffers;
  float first_input;  // The first element of the latest run's.
} Tiler;

// Borrows `tiler` for life. The caller destroys the driver.
Driver *tiler_open(Tiler *tiler);

// Compiles the program `name`, uploads an array by rows, and passes it through `steps` launches
// that donate it. Each step downloads both shards, and waits `think_time`.
void tiler_train(Session *session, const char *name, int steps, int64_t think_time);
