// Encodes a stream message into the writer's queue, with its payloads cut out.
//
// This is the cost that a recording puts on the caller's thread. Any thread may call it.
#pragma once

#include "driver/driver.h"
#include "recorder/intake.h"

// How one message is to be recorded.
typedef struct Treatment {
  // Unless it is PAYLOADS_FULL, unknown fields go too, since they might hold tensors.
  PayloadMode payloads;
  bool keeps_wire;  // If its entries would not reproduce it.
  uint32_t stream;
} Treatment;

// Neither changes its message. A few entries without payloads take no allocation.
MUST_USE Status *batch_put_request(Intake *intake, Treatment treatment,
                                   const StreamRequest *request, Bytes wire);
MUST_USE Status *batch_put_response(Intake *intake, Treatment treatment,
                                    const StreamResponse *response, Bytes wire);
