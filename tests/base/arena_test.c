// Arenas, and the maps that live in them.
#include "base/arena.h"

#include <stdalign.h>
#include <string.h>

#include "base/map.h"
#include "tests/support/assertions.h"

Test(arena, allocations_are_zeroed_aligned_and_apart) {
  Arena arena = {0};
  enum { COUNT = 300 };
  unsigned char *blocks[COUNT];
  for (size_t i = 0; i < COUNT; i++) {
    blocks[i] = arena_try_alloc(&arena, i, i);
    cr_assert_eq((uintptr_t)blocks[i] % alignof(max_align_t), 0);
    cr_assert(i == 0 || (blocks[i][0] == 0 && blocks[i][i * i - 1] == 0));
    memset(blocks[i], (int)i, i * i);
  }
  for (size_t i = 1; i < COUNT; i++) {
    cr_assert(blocks[i][0] == i % 256 && blocks[i][i * i - 1] == i % 256);
  }
  cr_assert_null(arena_try_alloc(&arena, SIZE_MAX / 2, 4));
  arena_release(&arena);
}

static char order[5];

static void note(void *letter) {
  order[strlen(order)] = *(char *)letter;
}

static Status *run_out_of_memory(void *arena) {
  arena_defer(arena, note, "a");
  arena_defer(arena, note, "b");
  arena_alloc(arena, SIZE_MAX, 1);
  return NULL;
}

static Status *survive_an_inner_escape(void *arena) {
  ASSERT_FAILS(arena_guard(arena, run_out_of_memory, arena), STATUS_RESOURCE_EXHAUSTED, "memory");
  return status_new(STATUS_ABORTED, "%s", arena_printf(arena, "still %s", "here"));
}

Test(arena, running_out_leaves_the_innermost_guard_and_cleans_up_last_first) {
  Arena arena = {0};
  ASSERT_FAILS(arena_guard(&arena, survive_an_inner_escape, &arena), STATUS_ABORTED, "still here");
  cr_assert_str_empty(order);
  arena_release(&arena);
  cr_assert_str_eq(order, "ba");
}

Test(arena, either_of_two_arenas_leaves_their_guard) {
  Arena arenas[2] = {0};
  for (int i = 0; i < 2; i++) {
    ASSERT_FAILS(arena_guard_both(&arenas[0], &arenas[1], run_out_of_memory, &arenas[i]),
                 STATUS_RESOURCE_EXHAUSTED, "memory");
    arena_release(&arenas[i]);
  }
  cr_assert_str_eq(order, "baba");
}

static Status *fill(void *arena) {
  int *squares = NULL;
  int count = 0;
  while (count < 1000) {
    ARENA_APPEND(arena, squares, count, count * count);
  }
  Map *map = map_in_arena(arena);
  for (int64_t i = 0; i < count; i++) {
    map_put_guarded(arena, map, &i, sizeof i, &squares[i]);
  }
  cr_assert_eq(*(int *)map_remove_id(map, 0), 0);
  cr_assert(map_put_id(map, 2, &squares[3]));
  cr_assert_eq(map_count(map), 999);
  cr_assert_null(map_get_id(map, 0));
  cr_assert_eq(*(int *)map_first(map), 1);
  cr_assert_eq(*(int *)map_get_id(map, 2), 9);
  cr_assert_eq(*(int *)map_get_id(map, 999), 998001);
  return NULL;
}

Test(arena, arrays_and_maps_grow) {
  Arena arena = {0};
  ASSERT_OK(arena_guard(&arena, fill, &arena));
  arena_release(&arena);
}
