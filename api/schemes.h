// Opens any back end by its URI.
#pragma once

#include "driver/driver.h"

#define DEFAULT_URI "sim://"

// The caller destroys the driver. Errors name the URI.
MUST_USE Status *driver_open(const char *uri, Driver **driver);
