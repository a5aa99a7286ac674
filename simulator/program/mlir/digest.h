// Hashes of attributes and modules that do not depend on source locations, nor on how a file
// numbers its tables.
#pragma once

#include "simulator/program/mlir/attribute.h"
#include "simulator/program/mlir/operation.h"

// A zeroed Digest is ready.
typedef struct Digest {
  uint64_t low;
  uint64_t high;
} Digest;

// These three need no guard.
void digest_add_bytes(Digest *digest, const void *data, size_t size);

// A whole file of bytecode, in any dialects. One that cannot be followed counts as its bytes.
void digest_add_module(Digest *digest, Bytes code);

// A custom call's backend_config. That of a Pallas kernel holds a module, with its locations.
void digest_add_config(Digest *digest, Bytes config);

// What we cannot decode may refer to anything in the file, so then the digest stands for all of it.
void digest_add_attribute(MlirFile *file, Digest *digest, MlirAttribute *attribute);
void digest_add_file(MlirFile *file, Digest *digest);
