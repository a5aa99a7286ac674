// Downloads that are under way.
#pragma once

#include "recorder/tap/tap.h"

// Waits up to a second for them, so that a job's last results are in its trace.
void downloads_drain(Tap *tap);
