// Splits a file into sections, and indexes its tables.
#include "simulator/program/mlir/container.h"

#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"

typedef enum SectionId {
  SECTION_STRINGS = 0,
  SECTION_DIALECTS = 1,
  SECTION_ENTRIES = 2,
  SECTION_ENTRY_SIZES = 3,
  SECTION_IR = 4,
  SECTION_PROPERTIES = 8,
  SECTION_COUNT,
} SectionId;

enum { SECTION_IS_ALIGNED = 0x80 };

static const uint8_t magic[] = {'M', 'L', 0xEF, 'R'};

static const char *const dialect_names[DIALECT_COUNT] = {
    [DIALECT_BUILTIN] = "builtin",
    [DIALECT_VHLO] = "vhlo",
    [DIALECT_SDY] = "sdy",
    [DIALECT_STABLEHLO] = "stablehlo",
};

// The dialects of one file, each as an op name without the op.
typedef struct Dialects {
  MlirOpName *at;
  int count;
} Dialects;

static bool looks_like_text(Bytes code) {
  return code.size && !memchr(code.data, 0, code.size) && memmem(code.data, code.size, "func", 4);
}

Cursor container_read_header(MlirFile *file) {
  Scratch *scratch = &file->scratch;
  Bytes code = file->code;
  if (code.size && memcmp(code.data, magic, min_i64(code.size, sizeof magic)) != 0) {
    scratch_refuse(scratch, status_new(STATUS_INVALID_ARGUMENT,
                                       "the program is %s MLIR bytecode; write it with "
                                       "stablehlo's serialize_portable_artifact",
                                       looks_like_text(code) ? "MLIR text, not" : "not"));
  }
  Cursor cursor = container_cursor(file, code);
  cursor_bytes(&cursor, sizeof magic);
  file->version = cursor_varint(&cursor);
  if (file->version > NEWEST_BYTECODE_VERSION) {
    scratch_refuse(scratch, status_new(STATUS_UNIMPLEMENTED,
                                       "MLIR bytecode version %" PRIu64 " is newer than this tpurr "
                                       "reads; serialize the program for version %d or older",
                                       file->version, NEWEST_BYTECODE_VERSION));
  }
  const char *producer = (const char *)cursor.rest.data;
  cursor_bytes(&cursor, strnlen(producer, cursor.rest.size) + 1);
  file->producer = producer;
  return cursor;
}

static Cursor read_section(const MlirFile *file, Cursor *cursor, int *id) {
  uint8_t head = cursor_byte(cursor);
  uint64_t size = cursor_varint(cursor);
  if (head & SECTION_IS_ALIGNED) {
    uint64_t alignment = cursor_varint(cursor);
    if (__builtin_popcountll(alignment) != 1) {
      MALFORMED(cursor->scratch, "a section is aligned to %" PRIu64 " bytes", alignment);
    }
    uint64_t offset = cursor->rest.data - file->code.data;
    cursor_bytes(cursor, -offset & (alignment - 1));
  }
  *id = head & ~SECTION_IS_ALIGNED;
  return (Cursor){cursor->scratch, cursor_bytes(cursor, size)};
}

Cursor container_nested_ir(const MlirFile *file, Cursor *cursor) {
  int id = 0;
  Cursor section = read_section(file, cursor, &id);
  if (id != SECTION_IR) MALFORMED(cursor->scratch, "an op holds section %d", id);
  return section;
}

// The sizes come last string first, and count a final NUL.
static void read_strings(MlirFile *file, Cursor cursor) {
  file->string_count = cursor_count(&cursor);
  file->strings = ARENA_ARRAY(&file->scratch.arena, Bytes, file->string_count);
  for (int i = file->string_count - 1; i >= 0; i--) {
    file->strings[i].size = cursor_varint(&cursor);
  }
  for (int i = 0; i < file->string_count; i++) {
    Bytes string = cursor_bytes(&cursor, file->strings[i].size);
    if (!string.size) MALFORMED(&file->scratch, "string %d has no end", i);
    file->strings[i] = (Bytes){string.data, string.size - 1};
  }
}

Bytes container_string(const MlirFile *file, Cursor *cursor) {
  return file->strings[cursor_index(cursor, file->string_count, "string")];
}

// A reference to a string, which has a flag from version `since` on.
static Bytes read_flagged_string(const MlirFile *file, Cursor *cursor, unsigned since, bool *flag) {
  *flag = false;
  uint64_t index = file->version >= since ? cursor_flagged(cursor, flag) : cursor_varint(cursor);
  return file->strings[checked_index(cursor->scratch, index, file->string_count, "string")];
}

static Dialects read_dialects(MlirFile *file, Cursor *cursor) {
  Dialects dialects = {.count = cursor_count(cursor)};
  dialects.at = ARENA_ARRAY(&file->scratch.arena, MlirOpName, dialects.count);
  for (int i = 0; i < dialects.count; i++) {
    bool has_version = false;
    Bytes name = read_flagged_string(file, cursor, SINCE_DIALECT_VERSIONS, &has_version);
    int id = 0;
    if (has_version) read_section(file, cursor, &id);
    dialects.at[i].dialect_name = name;
    for (Dialect known = DIALECT_OTHER + 1; known < DIALECT_COUNT; known++) {
      if (bytes_equal_text(name, dialect_names[known])) dialects.at[i].dialect = known;
    }
  }
  return dialects;
}

static void read_op_names(MlirFile *file, Cursor *cursor, Dialects dialects) {
  if (file->version >= SINCE_OPTIONAL_ARGUMENT_LOCATIONS) cursor_varint(cursor);  // Their total.
  while (cursor->rest.size) {
    MlirOpName name = dialects.at[cursor_index(cursor, dialects.count, "dialect")];
    for (int left = cursor_count(cursor); left > 0; left--) {
      bool registered = false;
      name.name = read_flagged_string(file, cursor, SINCE_PROPERTIES, &registered);
      ARENA_APPEND(&file->scratch.arena, file->op_names, file->op_name_count, name);
    }
  }
}

// The sizes are grouped by dialect, all attributes before all types.
static void read_entries(MlirFile *file, Cursor sizes, Cursor data, Dialects dialects) {
  file->attribute_count = cursor_count(&sizes);
  file->type_count = cursor_count(&sizes);
  int total = file->attribute_count + file->type_count;
  MlirEntry *entries = ARENA_ARRAY(&file->scratch.arena, MlirEntry, total);
  for (int done = 0; done < total;) {
    Dialect dialect = dialects.at[cursor_index(&sizes, dialects.count, "dialect")].dialect;
    int count = cursor_count(&sizes);
    if (count > total - done) MALFORMED(&file->scratch, "there are too many attributes and types");
    for (; count > 0; count--) {
      bool is_binary = false;
      Bytes bytes = cursor_bytes(&data, cursor_flagged(&sizes, &is_binary));
      entries[done++] = (MlirEntry){.bytes = bytes, .dialect = dialect, .is_text = !is_binary};
    }
  }
  file->attributes = entries;
  file->types = entries + file->attribute_count;
}

static void read_properties(MlirFile *file, Cursor cursor) {
  file->property_count = cursor.rest.size ? cursor_count(&cursor) : 0;
  file->properties = ARENA_ARRAY(&file->scratch.arena, Bytes, file->property_count);
  for (int i = 0; i < file->property_count; i++) {
    file->properties[i] = cursor_blob(&cursor);
  }
}

void container_read_sections(MlirFile *file, Cursor sections) {
  Cursor found[SECTION_COUNT] = {0};
  while (sections.rest.size) {
    int id = 0;
    Cursor section = read_section(file, &sections, &id);
    if (id >= SECTION_COUNT || found[id].scratch) {
      MALFORMED(&file->scratch, "section %d is unknown or repeated", id);
    }
    found[id] = section;
  }
  for (int id = 0; id < SECTION_COUNT; id++) {
    bool needed =
        id <= SECTION_IR || (id == SECTION_PROPERTIES && file->version >= SINCE_PROPERTIES);
    if (needed && !found[id].scratch) MALFORMED(&file->scratch, "section %d is missing", id);
  }
  read_strings(file, found[SECTION_STRINGS]);
  Dialects dialects = read_dialects(file, &found[SECTION_DIALECTS]);
  read_op_names(file, &found[SECTION_DIALECTS], dialects);
  read_entries(file, found[SECTION_ENTRY_SIZES], found[SECTION_ENTRIES], dialects);
  read_properties(file, found[SECTION_PROPERTIES]);
  file->ir = found[SECTION_IR].rest;
}
