// Outlines programs with the simulator's readers, for the pjrt:// back end.
#pragma once

#include "driver/pjrt/host/host.h"

MUST_USE OutlineReader outline_read_program;
