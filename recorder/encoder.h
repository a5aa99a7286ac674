// Encodes a request or response entry exactly as protobuf-c would. Any thread may call it.
//
// Launches, frees and plain successes are nearly all that a training step records, and protobuf-c's
// walk over their descriptors would be most of what recording costs the caller.
#pragma once

#include <protobuf-c/protobuf-c.h>

size_t encoder_size(const ProtobufCMessage *entry);

// Returns the size.
size_t encoder_pack(const ProtobufCMessage *entry, uint8_t *room);
