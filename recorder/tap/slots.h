// Declares the functions of slots.def. Each calls the plugin's own slot once, with the caller's
// Args, and returns what that returned.
#pragma once

#include "recorder/tap/tap.h"

#define TAP_SLOT(name, function) PJRT_Error *function(Tap *tap, PJRT_##name##_Args *args);
#include "recorder/tap/slots.def"
#undef TAP_SLOT
