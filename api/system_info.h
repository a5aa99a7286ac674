// The C API's view of a back end's SystemInfo.
#pragma once

#include "api/error.h"
#include "driver/driver.h"

// Asks `driver`. The caller frees the answer with tpurr_system_info_free().
MUST_USE Status *system_info_query(Driver *driver, tpurr_system_info **info);
