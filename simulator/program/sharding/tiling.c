// Arithmetic on the digits of device numbers.
#include "simulator/program/sharding/tiling.h"

#include <string.h>

bool tiling_overlaps(const Tiling *tiling, Cut cut) {
  for (const Cut *other = tiling->cuts; other < tiling->cuts + tiling->count; other++) {
    bool above = cut.stride % (other->stride * other->size) == 0;
    bool below = other->stride % (cut.stride * cut.size) == 0;
    if (!above && !below) return true;
  }
  return false;
}

bool tiling_add_axis(Tiling *tiling, Cut axis) {
  for (int rest = axis.size, prime = 2; rest > 1;) {
    if (rest % prime != 0) {
      prime++;
      continue;
    }
    Cut digit = {axis.stride * (rest / prime), prime, axis.dimension,
                 axis.opens_axis && rest == axis.size, axis.closes_axis && rest == prime};
    if (tiling_overlaps(tiling, digit)) return false;
    tiling->cuts[tiling->count++] = digit;
    rest /= prime;
  }
  return true;
}

Tiling tiling_select(const Tiling *tiling, int dimension) {
  Tiling selected = {.order = tiling->order};
  for (int i = 0; i < tiling->count; i++) {
    if (tiling->cuts[i].dimension == dimension) selected.cuts[selected.count++] = tiling->cuts[i];
  }
  return selected;
}

Tiling tiling_complement(const Tiling *tiling, int device_count) {
  Tiling rest = {.order = tiling->order};
  for (int top = device_count; top > 1;) {
    Cut next = {.stride = 1, .size = 1};
    for (int i = 0; i < tiling->count; i++) {
      Cut cut = tiling->cuts[i];
      if (cut.stride < top && cut.stride >= next.stride) next = cut;
    }
    int bottom = next.stride * next.size;
    if (!tiling_add_axis(&rest, (Cut){bottom, top / bottom, CUT_MANUAL})) break;
    top = next.stride;
  }
  return rest;
}

int tiling_size(const Tiling *tiling) {
  int size = 1;
  for (int i = 0; i < tiling->count; i++) {
    size *= tiling->cuts[i].size;
  }
  return size;
}

int tiling_tile_count(const Tiling *tiling) {
  int count = 1;
  for (int i = 0; i < tiling->count; i++) {
    if (tiling->cuts[i].dimension >= 0) count *= tiling->cuts[i].size;
  }
  return count;
}

bool tiling_same_order(const Tiling *a, const Tiling *b, int device_count) {
  if (a->order == b->order) return true;
  return a->order && b->order && memcmp(a->order, b->order, device_count * sizeof *a->order) == 0;
}

const Tiling *tiling_keep(Arena *arena, const Tiling *tiling) {
  return arena_copy(arena, tiling, 1, sizeof *tiling);
}

Status *tiling_read_order(Arena *arena, const int64_t *devices, int device_count,
                          const int64_t **order) {
  uint64_t seen[TILING_MAX_DEVICES / 64] = {0};
  bool ascending = true;
  for (int i = 0; i < device_count; i++) {
    int64_t device = devices[i];
    REQUIRE(device >= 0 && device < device_count, "a sharding names device %" PRId64 " of %d",
            device, device_count);
    REQUIRE(!set_has(seen[device / 64], device % 64), "a sharding names device %" PRId64 " twice",
            device);
    seen[device / 64] |= UINT64_C(1) << device % 64;
    ascending &= device == i;
  }
  *order = ascending ? NULL : arena_copy(arena, devices, device_count, sizeof *devices);
  return NULL;
}

static int64_t device_at(const Tiling *tiling, int number) {
  return tiling->order ? tiling->order[number] : number;
}

// The digits of `number` that the tiling has, read as a number of their own.
static int coordinate(const Tiling *tiling, int number) {
  int result = 0;
  for (const Cut *cut = tiling->cuts; cut < tiling->cuts + tiling->count; cut++) {
    result = result * cut->size + number / cut->stride % cut->size;
  }
  return result;
}

Sharding tiling_to_sharding(Arena *arena, const Tiling *tiling, int rank, int device_count) {
  if (tiling_tile_count(tiling) == 1) return (Sharding){0};
  int64_t *counts = ARENA_ARRAY(arena, int64_t, rank);
  int64_t *tile_of = ARENA_ARRAY(arena, int64_t, device_count);
  for (int d = 0; d < rank; d++) {
    Tiling along = tiling_select(tiling, d);
    counts[d] = tiling_size(&along);
    for (int number = 0; along.count && number < device_count; number++) {
      int64_t *tile = &tile_of[device_at(tiling, number)];
      *tile = *tile * counts[d] + coordinate(&along, number);
    }
  }
  return (Sharding){counts, tile_of};
}

Collective tiling_to_groups(Arena *arena, const Tiling *axes, int device_count) {
  Tiling others = tiling_complement(axes, device_count);
  int size = tiling_size(axes);
  int64_t *members = ARENA_ARRAY(arena, int64_t, device_count);
  for (int number = 0; number < device_count; number++) {
    members[coordinate(&others, number) * size + coordinate(axes, number)] =
        device_at(axes, number);
  }
  Ints *groups = ARENA_ARRAY(arena, Ints, device_count / size);
  for (int i = 0; i < device_count / size; i++) {
    groups[i] = (Ints){members + i * size, size};
  }
  return (Collective){.groups = groups, .group_count = device_count / size};
}
