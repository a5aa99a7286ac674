// The PJRT C API, version 0.114: the table of functions that a plugin hands to its host.
#pragma once

#include "driver/pjrt/abi/client.h"
#include "driver/pjrt/abi/device.h"
#include "driver/pjrt/abi/executable.h"
#include "driver/pjrt/abi/execute.h"
#include "driver/pjrt/abi/extensions.h"
#include "driver/pjrt/abi/topology.h"
#include "driver/pjrt/abi/transfer.h"

// What a caller of this version puts in each Args' `struct_size`.
enum {
#define PJRT_SLOT(name, last) \
  PJRT_##name##_Args_STRUCT_SIZE = PJRT_SIZE_THROUGH(PJRT_##name##_Args, last),
#include "driver/pjrt/abi/slots.def"
#undef PJRT_SLOT
};

// A slot returns NULL, or an error that the caller destroys.
typedef struct PJRT_Api {
  PJRT_HEADER;
  PJRT_Api_Version pjrt_api_version;
  void (*PJRT_Error_Destroy)(PJRT_Error_Destroy_Args *);
  void (*PJRT_Error_Message)(PJRT_Error_Message_Args *);
#define PJRT_SLOT(name, last) PJRT_Error *(*PJRT_##name)(PJRT_##name##_Args *);
#include "driver/pjrt/abi/slots.def"
#undef PJRT_SLOT
} PJRT_Api;

// The one symbol that a plugin exports.
__attribute__((visibility("default"))) const PJRT_Api *GetPjrtApi(void);
