// Reads buffers through the door, and queues their contents. Any thread may call it.
//
// A buffer that cannot be read is marked as missing, and is no failure.
#pragma once

#include "driver/entry.h"
#include "recorder/intake.h"
#include "recorder/router.h"
#include "recorder/source.h"

// For a window that is about to open.
MUST_USE Status *contents_put_live(Intake *intake, Router *router, BufferSource source);

// For a checkpoint. A source without a function marks each buffer as missing.
MUST_USE Status *contents_put_inputs(Intake *intake, const RequestEntry *launch,
                                     BufferSource source);
MUST_USE Status *contents_put_outputs(Intake *intake, IdRange outputs, BufferSource source);
