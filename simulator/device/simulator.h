// The sim:// back end.
#pragma once

#include "driver/driver.h"
#include "driver/uri.h"

// Opens the simulated slice that `uri` names, and keeps no reference to it.
MUST_USE Status *simulator_open(const Uri *uri, Driver **driver);
