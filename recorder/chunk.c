// Hashing and compression of chunks.
#include "recorder/chunk.h"

#include <lz4.h>
#include <string.h>
#include <xxhash.h>

#include "base/arithmetic.h"

enum { SAMPLE_SIZE = 4 << 10, SAMPLE_STRIDE = 64 << 10 };

void chunk_hash(Bytes chunk, uint8_t hash[HASH_SIZE]) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(chunk.data, chunk.size));
  memcpy(hash, canonical.digest, HASH_SIZE);
}

void hex_format(Bytes bytes, char *text) {
  static const char digits[] = "0123456789abcdef";
  for (size_t i = 0; i < bytes.size; i++) {
    *text++ = digits[bytes.data[i] >> 4];
    *text++ = digits[bytes.data[i] & 15];
  }
  *text = 0;
}

// The compressed size, or 0 unless it saves a sixteenth.
static size_t compress(const uint8_t *data, size_t size, uint8_t *room) {
  return LZ4_compress_default((const char *)data, (char *)room, (int)size,
                              (int)(size - size / 16 - 1));
}

// Floating-point weights do not compress, and samples find that out at a fraction of the cost.
static bool is_promising(Bytes chunk, uint8_t *room) {
  if (chunk.size < SAMPLE_STRIDE) return true;
  for (size_t end = SAMPLE_STRIDE; end <= chunk.size; end += SAMPLE_STRIDE) {
    if (compress(chunk.data + end - SAMPLE_STRIDE / 2, SAMPLE_SIZE, room)) return true;
  }
  return false;
}

Bytes chunk_compress(Bytes chunk, uint8_t *room) {
  size_t size = is_promising(chunk, room) ? compress(chunk.data, chunk.size, room) : 0;
  return size ? (Bytes){room, size} : NO_BYTES;
}

bool chunk_expand(const char *codec, Bytes stored, uint8_t *target, size_t size) {
  if (!codec || !stored.data || stored.size > CHUNK_SIZE) return false;
  if (strcmp(codec, CODEC_LZ4) == 0) {
    return LZ4_decompress_safe((const char *)stored.data, (char *)target, (int)stored.size,
                               (int)size) == (int)size;
  }
  if (strcmp(codec, CODEC_RAW) != 0 || stored.size != size) return false;
  memcpy(target, stored.data, size);
  return true;
}

size_t digest_size(uint64_t payload_size) {
  uint64_t chunk_count = payload_size / CHUNK_SIZE + (payload_size % CHUNK_SIZE != 0);
  return DIGEST_HEADER_SIZE + chunk_count * HASH_SIZE;
}

uint64_t digest_payload_size(Bytes digest) {
  uint64_t size = 0;
  if (digest.size >= DIGEST_HEADER_SIZE) memcpy(&size, digest.data, sizeof size);
  return size;
}

bool digest_has_hashes(Bytes digest) {
  return digest.size == digest_size(digest_payload_size(digest));
}

bool digest_matches(Bytes digest, Bytes payload) {
  if (digest_payload_size(digest) != payload.size) return false;
  if (!digest_has_hashes(digest)) return true;
  const uint8_t *expected = digest.data + DIGEST_HEADER_SIZE;
  for (size_t offset = 0; offset < payload.size; offset += CHUNK_SIZE, expected += HASH_SIZE) {
    uint8_t hash[HASH_SIZE];
    chunk_hash((Bytes){payload.data + offset, min_i64(payload.size - offset, CHUNK_SIZE)}, hash);
    if (memcmp(hash, expected, HASH_SIZE) != 0) return false;
  }
  return true;
}
