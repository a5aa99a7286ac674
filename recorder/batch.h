// Encodes a stream message into the writer's queue, with its payloads cut out.
//
// This is the cost that a recording puts on the caller's thread. Any thread may call it.
#pragma once

#include "driver/driver.h"
#include "recorder/queue.h"

// `origin` is the clock_now() of the trace's time 0. Neither function changes its message.
MUST_USE Status *batch_put_request(Queue *queue, int64_t origin, uint32_t stream,
                                   const StreamRequest *request, Bytes wire);
MUST_USE Status *batch_put_response(Queue *queue, int64_t origin, uint32_t stream,
                                    const StreamResponse *response, Bytes wire);
