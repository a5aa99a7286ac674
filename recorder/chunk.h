// How payloads are kept: cut into chunks, named by hash, and compressed.
//
// A row refers to a payload by its digest: the payload's size in eight bytes, then the hash of each
// chunk. A digest without hashes says that only the size is known.
#pragma once

#include <stdbool.h>

#include "base/bytes.h"

enum {
  CHUNK_SIZE = 256 << 10,  // Of every chunk but a payload's last.
  HASH_SIZE = 16,
  DIGEST_HEADER_SIZE = 8,
  // A payload of at most this size stays in its message, since a reference would be no shorter.
  INLINE_PAYLOAD_SIZE = 64,
};

#define CODEC_RAW "raw"
#define CODEC_LZ4 "lz4"

// XXH3-128, in its canonical byte order.
void chunk_hash(Bytes chunk, uint8_t hash[HASH_SIZE]);

// Writes two lower-case digits for each byte, and a terminator.
void hex_format(Bytes bytes, char *text);

// Compresses `chunk` into `room`, which has CHUNK_SIZE bytes. Returns NO_BYTES if that is no gain.
Bytes chunk_compress(Bytes chunk, uint8_t *room);

// Restores exactly `size` bytes into `target`. Returns false if `stored` does not hold them.
bool chunk_expand(const char *codec, Bytes stored, uint8_t *target, size_t size);

// The size of the digest of a payload of `payload_size` bytes.
size_t digest_size(uint64_t payload_size);

// The size of the payload that `digest` describes; 0 if it is too short to say.
uint64_t digest_payload_size(Bytes digest);

// Whether `digest` has a hash for each chunk, and not just the size.
bool digest_has_hashes(Bytes digest);

// Whether `payload` has the size of `digest`, and its hashes if it has any.
bool digest_matches(Bytes digest, Bytes payload);
