// The host's side of a launch that sends and receives: a chain of host_exchange entries, each
// answered by one of the host's callbacks on a thread of its own.
#pragma once

#include "driver/pjrt/abi/execute.h"
#include "driver/pjrt/plugin/client.h"

typedef struct Conversation Conversation;

// Copies the callbacks that `options`, which may be NULL, has for `device_count` devices.
MUST_USE Status *conversation_create(PJRT_Client *client, const PJRT_ExecuteOptions *options,
                                     size_t device_count, Conversation **conversation);

// Frees a conversation that was not started. Accepts NULL.
void conversation_destroy(Conversation *conversation);

// Submits the prepared `launch`, whose event is `launched`, with the first exchange. From then on
// the conversation owns itself. Returns an event, for the caller to release, that completes like
// `launched` but not before the last callback has returned: hosts free their callbacks then.
PJRT_Event *conversation_start(Conversation *conversation, Operation *launch, PJRT_Event *launched);
