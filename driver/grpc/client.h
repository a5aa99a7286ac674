// The grpc:// back end: a driver on the other end of a CloudTpuDriver connection.
#pragma once

#include "driver/driver.h"
#include "driver/uri.h"

// Keeps no reference to `uri`.
MUST_USE Status *remote_driver_open(const Uri *uri, Driver **driver);
