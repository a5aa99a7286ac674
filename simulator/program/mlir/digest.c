// Hashes each attribute and each type once, from the hashes of its items.
#include "simulator/program/mlir/digest.h"

#include <xxhash.h>

#include "base/map.h"
#include "simulator/program/mlir/property.h"

enum { MAX_DEPTH = 64, TYPE_CODE_COUNT = 43, AFFINE_MAP_CODE = 23, INTEGER_SET_CODE = 24 };

typedef struct DigestMemo {
  Digest whole;          // Of the file's bytes.
  const Digest **types;  // NULL for one that has not been hashed.
} DigestMemo;

// The fields of the types that refer to other entries, up to the last such field:
//   a attribute   t type   T list of them   v varint   V list of them
static const char *const type_fields[DIALECT_COUNT][TYPE_CODE_COUNT] = {
    [DIALECT_BUILTIN] = {[0] = "",
                         [2] = "TT",
                         [9] = "t",
                         [10] = "Vta",
                         [11] = "aVta",
                         [13] = "Vt",
                         [14] = "aVt",
                         [15] = "T",
                         [16] = "t",
                         [17] = "at",
                         [18] = "t",
                         [19] = "Vt"},
    [DIALECT_VHLO] = {[1] = "t",
                      [8] = "TT",
                      [20] = "Vt",
                      [21] = "aVt",
                      [23] = "T",
                      [24] = "vtt",
                      [25] = "t",
                      [30] = "vtt",
                      [41] = "Vt",
                      [42] = "T"},
};

void digest_add_bytes(Digest *digest, const void *data, size_t size) {
  XXH128_hash_t parts[] = {{digest->low, digest->high}, XXH3_128bits(data, size)};
  XXH128_hash_t hash = XXH3_128bits(parts, sizeof parts);
  *digest = (Digest){hash.low64, hash.high64};
}

static void add_number(Digest *digest, uint64_t number) {
  digest_add_bytes(digest, &number, sizeof number);
}

static DigestMemo *memo_of(MlirFile *file) {
  if (file->memo) return file->memo;
  DigestMemo *memo = ARENA_NEW(&file->scratch.arena, DigestMemo);
  memo->types = ARENA_ARRAY(&file->scratch.arena, const Digest *, file->type_count);
  digest_add_bytes(&memo->whole, file->code.data, file->code.size);
  return file->memo = memo;
}

void digest_add_file(MlirFile *file, Digest *digest) {
  digest_add_bytes(digest, &memo_of(file)->whole, sizeof(Digest));
}

static void add_type(MlirFile *file, Digest *digest, int index, int depth);
static void add_attribute_at(MlirFile *file, Digest *digest, int index, int depth);

static void add_field(MlirFile *file, Digest *digest, Cursor *cursor, char letter, int depth) {
  if (letter == 'a') {
    add_attribute_at(file, digest, cursor_index(cursor, file->attribute_count, "attribute"), depth);
  } else if (letter == 't') {
    add_type(file, digest, cursor_index(cursor, file->type_count, "type"), depth);
  } else if (letter == 'v') {
    add_number(digest, cursor_varint(cursor));
  } else {
    int count = cursor_count(cursor);
    add_number(digest, count);
    for (int i = 0; i < count; i++) {
      add_field(file, digest, cursor, letter == 'T' ? 't' : 'v', depth);
    }
  }
}

static void add_encoded_type(MlirFile *file, Digest *digest, const MlirEntry *entry, int depth) {
  Cursor cursor = container_cursor(file, entry->bytes);
  if (!entry->is_text) {
    uint64_t code = cursor_varint(&cursor);
    const char *fields = code < TYPE_CODE_COUNT ? type_fields[entry->dialect][code] : NULL;
    if (entry->dialect == DIALECT_OTHER || (!fields && cursor.rest.size)) {
      digest_add_file(file, digest);
    }
    add_number(digest, code * DIALECT_COUNT + entry->dialect);
    for (; fields && *fields; fields++) {
      add_field(file, digest, &cursor, *fields, depth + 1);
    }
  }
  digest_add_bytes(digest, cursor.rest.data, cursor.rest.size);
}

static void add_type(MlirFile *file, Digest *digest, int index, int depth) {
  const Digest **known = &memo_of(file)->types[index];
  if (!*known) {
    if (depth > MAX_DEPTH) MALFORMED(&file->scratch, "types nest too deeply");
    Digest *own = ARENA_NEW(&file->scratch.arena, Digest);
    add_encoded_type(file, own, &file->types[index], depth);
    *known = own;
  }
  digest_add_bytes(digest, *known, sizeof **known);
}

// A type that the IR has is known by its shape, whichever dialect spells it.
static void add_decoded_type(MlirFile *file, Digest *digest, const MlirType *type, int depth) {
  if (type->kind == MLIR_TYPE_UNSUPPORTED || type->kind == MLIR_TYPE_TUPLE) {
    int index = 0;
    while (file->types[index].decoded != type) {
      index++;
    }
    add_type(file, digest, index, depth + 1);
  }
  uint64_t head[] = {type->kind, type->shape.type};
  digest_add_bytes(digest, head, sizeof head);
  digest_add_bytes(digest, type->shape.dims, type->shape.rank * sizeof(int64_t));
}

static void add_decoded(MlirFile *file, Digest *digest, const MlirAttribute *attribute, int depth) {
  uint64_t head[] = {attribute->kind, attribute->dialect, attribute->code};
  digest_add_bytes(digest, head, sizeof head);
  if (attribute->kind == MLIR_STRING) {
    digest_add_config(digest, attribute->bytes);
  } else {
    digest_add_bytes(digest, attribute->bytes.data, attribute->bytes.size);
  }
  digest_add_bytes(digest, attribute->numbers, attribute->number_count * sizeof(int64_t));
  if (attribute->type) add_decoded_type(file, digest, attribute->type, depth);
  for (int i = 0; i < attribute->item_count; i++) {
    add_attribute_at(file, digest, attribute->items[i], depth + 1);
  }
}

static const Digest *digest_of(MlirFile *file, MlirAttribute *attribute, int depth) {
  if (attribute->digest) return attribute->digest;
  if (depth > MAX_DEPTH) MALFORMED(&file->scratch, "attributes nest too deeply");
  Digest *digest = ARENA_NEW(&file->scratch.arena, Digest);
  if (attribute->kind == MLIR_UNDECODED && !attribute->bytes.size) {
    digest_add_file(file, digest);
  } else if (attribute->kind != MLIR_FILE_LINE && attribute->kind != MLIR_LOCATIONS) {
    add_decoded(file, digest, attribute, depth);
  }
  attribute->digest = digest;
  return digest;
}

// Affine maps and integer sets, which we do not decode, refer to nothing else.
static void add_attribute_at(MlirFile *file, Digest *digest, int index, int depth) {
  MlirAttribute *attribute = mlir_attribute(file, index);
  if (attribute->dialect == DIALECT_BUILTIN &&
      (attribute->code == AFFINE_MAP_CODE || attribute->code == INTEGER_SET_CODE)) {
    digest_add_bytes(digest, file->attributes[index].bytes.data,
                     file->attributes[index].bytes.size);
  } else {
    digest_add_bytes(digest, digest_of(file, attribute, depth), sizeof *digest);
  }
}

void digest_add_attribute(MlirFile *file, Digest *digest, MlirAttribute *attribute) {
  digest_add_bytes(digest, digest_of(file, attribute, 0), sizeof *digest);
}

typedef struct Walk {
  MlirFile file;
  Digest digest;
  Map *numbers;  // Of values, in the order of their definitions, by address.
} Walk;

static void add_definitions(Walk *walk, const MlirValue *values, int count) {
  Arena *arena = &walk->file.scratch.arena;
  add_number(&walk->digest, count);
  for (const MlirValue *value = values; value < values + count; value++) {
    size_t number = map_count(walk->numbers);
    map_put_guarded(arena, walk->numbers, &value, sizeof(void *),
                    arena_copy(arena, &number, 1, sizeof number));
    add_type(&walk->file, &walk->digest, value->type, 0);
  }
}

// A module's properties only name it. Those of ops that we know are a list of attributes.
static void add_properties(Walk *walk, const MlirOp *op) {
  MlirFile *file = &walk->file;
  const MlirOpName *name = &file->op_names[op->name];
  if (!op->properties.size || name->dialect == DIALECT_BUILTIN) return;
  const char *known = property_schema(file, name).properties;
  if (name->dialect != DIALECT_VHLO && (!known || !*known)) {
    digest_add_file(file, &walk->digest);
    return;
  }
  for (Cursor cursor = container_cursor(file, op->properties); cursor.rest.size;) {
    add_field(file, &walk->digest, &cursor, 'a', 0);
  }
}

// The parser has bounded the depth.
static void add_op(Walk *walk, const MlirOp *op) {
  Digest *digest = &walk->digest;
  const MlirOpName *name = &walk->file.op_names[op->name];
  digest_add_bytes(digest, name->dialect_name.data, name->dialect_name.size);
  digest_add_bytes(digest, name->name.data, name->name.size);
  const int64_t counts[] = {op->dictionary >= 0, op->operand_count, op->region_count};
  digest_add_bytes(digest, counts, sizeof counts);
  if (op->dictionary >= 0) add_attribute_at(&walk->file, digest, op->dictionary, 0);
  add_properties(walk, op);
  for (int i = 0; i < op->operand_count; i++) {
    const size_t *number = map_get(walk->numbers, &op->operands[i], sizeof(void *));
    add_number(digest, number ? *number : SIZE_MAX);
  }
  add_definitions(walk, op->results, op->result_count);
  for (const MlirRegion *region = op->regions; region < op->regions + op->region_count; region++) {
    add_definitions(walk, region->arguments, region->argument_count);
    add_number(digest, region->op_count);
    for (int i = 0; i < region->op_count; i++) {
      add_op(walk, &region->ops[i]);
    }
  }
}

static Status *walk_module(void *argument) {
  Walk *walk = argument;
  MlirFile *file = &walk->file;
  file->lasting = &file->scratch.arena;
  walk->numbers = map_in_arena(&file->scratch.arena);
  container_read_sections(file, container_read_header(file));
  add_op(walk, operation_read_module(file));
  return NULL;
}

void digest_add_module(Digest *digest, Bytes code) {
  Walk walk = {.file.code = code};
  Status *status = arena_guard(&walk.file.scratch.arena, walk_module, &walk);
  if (!status) code = (Bytes){(const uint8_t *)&walk.digest, sizeof walk.digest};
  digest_add_bytes(digest, code.data, code.size);
  status_free(status);
  status_free(walk.file.scratch.refusal);
  arena_release(&walk.file.scratch.arena);
}
