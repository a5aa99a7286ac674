// A back end of two cores with one built-in program, for tests of what sits in front of a driver.
//
// Whatever is compiled takes an f32[2,3] and returns twice its value. A program whose text starts
// with "host" sends its input to the host first. Runs take a thread of their own.
#pragma once

#include <stdatomic.h>

#include "driver/driver.h"

#define TOY_SHAPE ((Shape){TYPE_F32, 2, (const int64_t[]){2, 3}})
enum { TOY_ELEMENTS = 6, TOY_WRONG_ELEMENT = 5 };

typedef struct Toy {
  float error;        // Added to element TOY_WRONG_ELEMENT, at [1,2], of each result.
  bool column_major;  // The layout of a launch's output.
  bool refuses_runs;
  int64_t run_time;
  // What the driver has seen:
  atomic_int runs;
  atomic_int clients;
  atomic_int batches;
  atomic_int unanswered;
  atomic_int most_unanswered;
} Toy;

// Borrows `toy` for life. The caller destroys the driver.
Driver *toy_open(Toy *toy);
