// Hashes each attribute once, from the hashes of its items.
#include "simulator/program/mlir/digest.h"

#include <xxhash.h>

enum { ATTRIBUTE_MAX_DEPTH = 64 };

void digest_add_bytes(Digest *digest, const void *data, size_t size) {
  XXH128_hash_t parts[] = {{digest->low, digest->high}, XXH3_128bits(data, size)};
  XXH128_hash_t hash = XXH3_128bits(parts, sizeof parts);
  *digest = (Digest){hash.low64, hash.high64};
}

void digest_add_file(MlirFile *file, Digest *digest) {
  if (!file->digest) {
    file->digest = ARENA_NEW(&file->scratch.arena, Digest);
    digest_add_bytes(file->digest, file->code.data, file->code.size);
  }
  digest_add_bytes(digest, file->digest, sizeof *file->digest);
}

static void add_type(MlirFile *file, Digest *digest, const MlirType *type) {
  if (type->kind == MLIR_TYPE_UNSUPPORTED || type->kind == MLIR_TYPE_TUPLE) {
    digest_add_file(file, digest);
  }
  uint64_t head[] = {type->kind, type->shape.type};
  digest_add_bytes(digest, head, sizeof head);
  digest_add_bytes(digest, type->shape.dims, type->shape.rank * sizeof(int64_t));
}

static const Digest *digest_of(MlirFile *file, MlirAttribute *attribute, int depth) {
  if (attribute->digest) return attribute->digest;
  if (depth > ATTRIBUTE_MAX_DEPTH) MALFORMED(&file->scratch, "attributes nest too deeply");
  Digest *digest = ARENA_NEW(&file->scratch.arena, Digest);
  if (attribute->kind == MLIR_UNDECODED && !attribute->bytes.size) {
    digest_add_file(file, digest);
  } else if (attribute->kind != MLIR_FILE_LINE && attribute->kind != MLIR_LOCATIONS) {
    uint64_t head[] = {attribute->kind, attribute->dialect, attribute->code};
    digest_add_bytes(digest, head, sizeof head);
    digest_add_bytes(digest, attribute->bytes.data, attribute->bytes.size);
    digest_add_bytes(digest, attribute->numbers, attribute->number_count * sizeof(int64_t));
    if (attribute->type) add_type(file, digest, attribute->type);
    for (int i = 0; i < attribute->item_count; i++) {
      const Digest *item = digest_of(file, mlir_item(file, attribute, i), depth + 1);
      digest_add_bytes(digest, item, sizeof *item);
    }
  }
  attribute->digest = digest;
  return digest;
}

void digest_add_attribute(MlirFile *file, Digest *digest, MlirAttribute *attribute) {
  digest_add_bytes(digest, digest_of(file, attribute, 0), sizeof *digest);
}
