// Memory for things that die together. One thread at a time may use an arena.
//
// There are two ways to allocate. The arena_try_* functions return NULL without memory. The others
// never return NULL, and may only be called below arena_guard(), to which they jump instead. Code
// that builds large graphs, such as readers and the planner, thus checks once. It must keep all
// that it owns in the arena (see arena_defer), and hold no lock.
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

// A zeroed Arena is empty and ready. The fields are private.
typedef struct Arena {
  struct ArenaBlock *blocks;
  struct ArenaCleanup *cleanups;
  char *next;
  size_t available;
  size_t block_size;
  jmp_buf *escape;
} Arena;

// Runs the clean-ups, last first, and frees everything. The arena is then empty and ready.
void arena_release(Arena *arena);

// `count` zeroed items, aligned for any type.
MUST_USE void *arena_try_alloc(Arena *arena, size_t count, size_t item_size);

// The same without the zeroing, for memory that is about to be filled.
MUST_USE void *arena_try_alloc_raw(Arena *arena, size_t size);

// Has arena_release() call `cleanup`. Without memory, calls it at once and returns false.
MUST_USE bool arena_try_defer(Arena *arena, void (*cleanup)(void *), void *argument);

// Calls `body`, and returns its result or status_out_of_memory(). Guards may nest.
MUST_USE Status *arena_guard(Arena *arena, Status *(*body)(void *), void *argument);

// The same for a `body` that allocates in two arenas.
MUST_USE Status *arena_guard_both(Arena *first, Arena *second, Status *(*body)(void *),
                                  void *argument);

// Leaves for the innermost guard, which returns status_out_of_memory().
_Noreturn void arena_escape(Arena *arena);

void *arena_alloc(Arena *arena, size_t count, size_t item_size);
void *arena_copy(Arena *arena, const void *items, size_t count, size_t item_size);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
void arena_defer(Arena *arena, void (*cleanup)(void *), void *argument);

// Makes room for one more item in an array that began as NULL and grew only through this call.
void *arena_grow(Arena *arena, void *items, size_t count, size_t item_size);

#define ARENA_NEW(arena, Type) ((Type *)arena_alloc(arena, 1, sizeof(Type)))
#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, count, sizeof(Type)))

// Appends `item` to the array `items` of `count` items, and updates both.
#define ARENA_APPEND(arena, items, count, item)                  \
  do {                                                           \
    __typeof__(*(items)) appended_ = (item);                     \
    (items) = arena_grow(arena, items, count, sizeof appended_); \
    (items)[(count)++] = appended_;                              \
  } while (0)
