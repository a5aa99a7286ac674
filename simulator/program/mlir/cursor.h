// The integers and blobs that MLIR bytecode is made of, and the way out for a bad file.
//
// Everything in this folder runs below the guard of a Scratch's arena, on one thread. No function
// returns a failure: it refuses the file, which leaves for the guard.
#pragma once

#include "base/arena.h"
#include "base/bytes.h"

typedef struct Scratch {
  Arena arena;      // Holds all that dies when the reading ends.
  Status *refusal;  // Why the guard was left, unless memory ran out. Whoever set the guard owns it.
} Scratch;

// Consumes `status`.
_Noreturn void scratch_refuse(Scratch *scratch, Status *status);

// Refuses a file whose encoding is broken. `what` is a string literal with printf's formats.
#define MALFORMED(scratch, what, ...)                                                              \
  scratch_refuse(                                                                                  \
      scratch, status_new(STATUS_INVALID_ARGUMENT, "MLIR bytecode is truncated or damaged: " what, \
                          ##__VA_ARGS__))

typedef struct Cursor {
  Scratch *scratch;
  Bytes rest;
} Cursor;

Bytes cursor_bytes(Cursor *cursor, uint64_t size);
uint8_t cursor_byte(Cursor *cursor);
uint64_t cursor_varint(Cursor *cursor);
int64_t cursor_signed(Cursor *cursor);

// A varint whose lowest bit is a flag.
uint64_t cursor_flagged(Cursor *cursor, bool *flag);

// Bytes after their length.
Bytes cursor_blob(Cursor *cursor);

// The length of a list that follows, each of whose items takes a byte or more.
int cursor_count(Cursor *cursor);

// `index`, which must lie in a table of `count` things. `what` names one of them.
int checked_index(Scratch *scratch, uint64_t index, int count, const char *what);

// A varint that passes checked_index().
int cursor_index(Cursor *cursor, int count, const char *what);

bool bytes_equal_text(Bytes bytes, const char *text);

// A copy that ends in NUL.
char *bytes_to_text(Arena *arena, Bytes bytes);
