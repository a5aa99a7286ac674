// Hashes of attributes that do not depend on source locations, nor on the rest of the file.
#pragma once

#include "simulator/program/mlir/attribute.h"

// A zeroed Digest is ready.
typedef struct Digest {
  uint64_t low;
  uint64_t high;
} Digest;

void digest_add_bytes(Digest *digest, const void *data, size_t size);

// What we cannot decode may refer to anything in the file, so then the digest stands for all of it.
void digest_add_attribute(MlirFile *file, Digest *digest, MlirAttribute *attribute);
void digest_add_file(MlirFile *file, Digest *digest);
