// Bump allocation from blocks that double in size.
#include "base/arena.h"

#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arithmetic.h"

enum { FIRST_BLOCK_SIZE = 960, LARGEST_BLOCK_SIZE = 60 << 10, FIRST_CAPACITY = 4 };

// Under AddressSanitizer, a poisoned gap after each allocation catches overruns within a block.
#ifdef __SANITIZE_ADDRESS__
enum { GAP = 16 };
#else
enum { GAP = 0 };
#endif

typedef struct ArenaBlock {
  struct ArenaBlock *previous;
  alignas(max_align_t) char data[];
} ArenaBlock;

typedef struct ArenaCleanup {
  struct ArenaCleanup *previous;
  void (*run)(void *);
  void *argument;
} ArenaCleanup;

void arena_release(Arena *arena) {
  for (ArenaCleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->previous) {
    cleanup->run(cleanup->argument);
  }
  ArenaBlock *block = arena->blocks;
  *arena = (Arena){0};
  while (block) {
    ArenaBlock *previous = block->previous;
    free(block);
    block = previous;
  }
}

static char *add_block(Arena *arena, size_t size) {
  ArenaBlock *block = malloc(sizeof *block + size);
  if (!block) return NULL;
  block->previous = arena->blocks;
  arena->blocks = block;
  return block->data;
}

void *arena_try_alloc_raw(Arena *arena, size_t size) {
  if (size > PTRDIFF_MAX / 2) return NULL;
  size_t padded = align_up((size ? size : 1) + GAP, alignof(max_align_t));
  if (padded > arena->available) {
    size_t block_size = clamp_i64(2 * arena->block_size, FIRST_BLOCK_SIZE, LARGEST_BLOCK_SIZE);
    if (padded > block_size / 2) return add_block(arena, size);
    char *data = add_block(arena, block_size);
    if (!data) return NULL;
    ASAN_POISON_MEMORY_REGION(data, block_size);
    arena->next = data;
    arena->available = arena->block_size = block_size;
  }
  char *memory = arena->next;
  arena->next += padded;
  arena->available -= padded;
  ASAN_UNPOISON_MEMORY_REGION(memory, size);
  return memory;
}

void *arena_try_alloc(Arena *arena, size_t count, size_t item_size) {
  size_t size = 0;
  if (__builtin_mul_overflow(count, item_size, &size)) return NULL;
  void *memory = arena_try_alloc_raw(arena, size);
  return memory ? memset(memory, 0, size) : NULL;
}

bool arena_try_defer(Arena *arena, void (*cleanup)(void *), void *argument) {
  ArenaCleanup *record = arena_try_alloc_raw(arena, sizeof *record);
  if (!record) {
    cleanup(argument);
    return false;
  }
  *record = (ArenaCleanup){.previous = arena->cleanups, .run = cleanup, .argument = argument};
  arena->cleanups = record;
  return true;
}

Status *arena_guard_both(Arena *first, Arena *second, Status *(*body)(void *), void *argument) {
  jmp_buf escape;
  jmp_buf *outer[] = {first->escape, second->escape};
  first->escape = second->escape = &escape;
  Status *status = NULL;
  if (setjmp(escape)) {
    status = status_out_of_memory();
  } else {
    status = body(argument);
  }
  first->escape = outer[0];
  second->escape = outer[1];
  return status;
}

Status *arena_guard(Arena *arena, Status *(*body)(void *), void *argument) {
  return arena_guard_both(arena, arena, body, argument);
}

void arena_escape(Arena *arena) {
  longjmp(*arena->escape, 1);
}

void *arena_alloc(Arena *arena, size_t count, size_t item_size) {
  assert(arena->escape && "allocation outside arena_guard");
  void *memory = arena_try_alloc(arena, count, item_size);
  if (!memory) arena_escape(arena);
  return memory;
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t item_size) {
  void *copy = arena_alloc(arena, count, item_size);
  return count ? memcpy(copy, items, count * item_size) : copy;
}

char *arena_printf(Arena *arena, const char *format, ...) {
  assert(format);
  va_list arguments;
  va_start(arguments, format);
  size_t size = vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char *text = arena_alloc(arena, size, 1);
  va_start(arguments, format);
  vsnprintf(text, size, format, arguments);
  va_end(arguments);
  return text;
}

void arena_defer(Arena *arena, void (*cleanup)(void *), void *argument) {
  if (!arena_try_defer(arena, cleanup, argument)) arena_escape(arena);
}

// The capacity is not stored: it is the next power of two.
void *arena_grow(Arena *arena, void *items, size_t count, size_t item_size) {
  if (count == 0) return arena_alloc(arena, FIRST_CAPACITY, item_size);
  if (count < FIRST_CAPACITY || (count & (count - 1))) return items;
  return memcpy(arena_alloc(arena, 2 * count, item_size), items, count * item_size);
}
