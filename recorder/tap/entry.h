// The one function that libtpurr_tap.so exports, and that libtpurr_preload.so calls.
#pragma once

#include "driver/pjrt/abi/api.h"

#define TAP_LIBRARY "libtpurr_tap.so"
#define PRELOAD_LIBRARY "libtpurr_preload.so"

typedef const PJRT_Api *GetApi(void);

// Takes a plugin's GetPjrtApi, and returns one whose table records what passes through it. Returns
// `plugin` itself if nothing is to be recorded. Any thread may call it.
__attribute__((visibility("default"))) GetApi *tpurr_tap(GetApi *plugin);
