// A tpurr_error is a Status under its public name.
#pragma once

#include "api/tpurr.h"
#include "base/status.h"

static inline tpurr_error *error_from_status(Status *status) {
  return (tpurr_error *)status;
}

// Returns an error from the calling public function if `pointer` is NULL.
#define REQUIRE(pointer)    \
  if (!(pointer))           \
  return error_from_status( \
      status_new(STATUS_INVALID_ARGUMENT, "%s: " #pointer " is NULL", __func__))
