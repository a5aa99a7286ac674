// Bounds-checked reads of bytes and varints.
#include "simulator/program/mlir/cursor.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

void scratch_refuse(Scratch *scratch, Status *status) {
  scratch->refusal = status;
  arena_escape(&scratch->arena);
}

Bytes cursor_bytes(Cursor *cursor, uint64_t size) {
  Bytes rest = cursor->rest;
  if (size > rest.size) {
    MALFORMED(cursor->scratch, "%" PRIu64 " bytes are expected where %zu are left", size,
              rest.size);
  }
  if (size) cursor->rest = (Bytes){rest.data + size, rest.size - size};
  return (Bytes){rest.data, size};
}

uint8_t cursor_byte(Cursor *cursor) {
  return cursor_bytes(cursor, 1).data[0];
}

// The trailing zeros of the first byte count the bytes that follow it.
uint64_t cursor_varint(Cursor *cursor) {
  uint8_t first = cursor_byte(cursor);
  if (first & 1) return first >> 1;
  int extra = first ? __builtin_ctz(first) : 8;
  Bytes tail = cursor_bytes(cursor, extra);
  uint64_t value = 0;
  for (int i = extra - 1; i >= 0; i--) {
    value = value << 8 | tail.data[i];
  }
  return first ? (value << 8 | first) >> (extra + 1) : value;
}

int64_t cursor_signed(Cursor *cursor) {
  uint64_t zigzag = cursor_varint(cursor);
  return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

uint64_t cursor_flagged(Cursor *cursor, bool *flag) {
  uint64_t value = cursor_varint(cursor);
  *flag = value & 1;
  return value >> 1;
}

Bytes cursor_blob(Cursor *cursor) {
  return cursor_bytes(cursor, cursor_varint(cursor));
}

int cursor_count(Cursor *cursor) {
  uint64_t count = cursor_varint(cursor);
  if (count > cursor->rest.size || count > INT_MAX / 2) {
    MALFORMED(cursor->scratch, "a list of %" PRIu64 " items has %zu bytes", count,
              cursor->rest.size);
  }
  return (int)count;
}

int checked_index(Scratch *scratch, uint64_t index, int count, const char *what) {
  if (index >= (uint64_t)count) MALFORMED(scratch, "there is no %s %" PRIu64, what, index);
  return (int)index;
}

int cursor_index(Cursor *cursor, int count, const char *what) {
  return checked_index(cursor->scratch, cursor_varint(cursor), count, what);
}

bool bytes_equal_text(Bytes bytes, const char *text) {
  return bytes.size == strlen(text) && (!bytes.size || memcmp(bytes.data, text, bytes.size) == 0);
}

char *bytes_to_text(Arena *arena, Bytes bytes) {
  char *text = arena_alloc(arena, bytes.size + 1, 1);
  return bytes.size ? memcpy(text, bytes.data, bytes.size) : text;
}
