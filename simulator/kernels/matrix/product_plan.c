// Chooses a product's orientation and tiles, from its shape alone.
#include <math.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "simulator/kernels/matrix/product.h"

const Role stack_roles[ARRAY_COUNT][SIDE_COUNT] = {
    [ARRAY_LHS] = {ROLE_BATCH, ROLE_ROW, ROLE_DEPTH},
    [ARRAY_RHS] = {ROLE_BATCH, ROLE_DEPTH, ROLE_COLUMN},
    [ARRAY_RESULT] = {ROLE_BATCH, ROLE_ROW, ROLE_COLUMN},
};

enum {
  TILE_SIDE = 512,  // Longer sides copy each operand fewer times, but leave the cache.
  TILE_ALIGNMENT = 16,
  THIN_SIDE = 32,  // Up to this, the other side's operand costs more to read than to multiply.
  // The most elements in a block of an operand: in general, of a thin product, and of small ones.
  BLOCK_ELEMENTS = 128 * 1024,
  THIN_BLOCK_ELEMENTS = 32 * 1024,
  SMALL_BLOCK_ELEMENTS = 8 * 1024,
  MAX_LANES = 128,
};

// As doubles, since a convolution's patches may have more elements than an integer holds.
static double elements_of(const int64_t sizes[ROLE_COUNT], Array array) {
  const Role *roles = stack_roles[array];
  return (double)sizes[roles[0]] * (double)sizes[roles[1]] * (double)sizes[roles[2]];
}

// Of the arrays that an index of `role` moves through, the one that is dearest to copy.
static Array largest_array_with(const int64_t sizes[ROLE_COUNT], Role role) {
  Array largest = role == ROLE_COLUMN ? ARRAY_RHS : ARRAY_LHS;
  for (Array array = ARRAY_RHS; array < ARRAY_COUNT; array++) {
    const Role *roles = stack_roles[array];
    bool has_role = roles[0] == role || roles[1] == role || roles[2] == role;
    if (has_role && elements_of(sizes, array) > elements_of(sizes, largest)) largest = array;
  }
  return largest;
}

// Orders by role, then from the longest stride to the shortest.
static int compare_indices(const void *first, const void *second, void *sizes) {
  const Index *a = first;
  const Index *b = second;
  if (a->role != b->role) return (int)a->role - (int)b->role;
  Array array = largest_array_with(sizes, a->role);
  // Less one, so that a broadcast counts as the longest.
  uint64_t a_stride = (uint64_t)llabs(a->strides[array]) - 1;
  uint64_t b_stride = (uint64_t)llabs(b->strides[array]) - 1;
  return (a_stride < b_stride) - (a_stride > b_stride);
}

// Where a few features lie between neighbouring pixels, counts the pixels' bound in features. The
// two indices can then merge, and a row of a patch is copied in one run.
static void absorb_features(Contraction *contraction, const Index *pixels, Index *features) {
  enum { MOST_FEATURES = 128 };
  int64_t scale = features->size;
  if (pixels->role != features->role || pixels->step != 1 || features->step != 0 || scale == 0 ||
      scale > MOST_FEATURES ||
      pixels->strides[ARRAY_LHS] != offset_advance(0, scale, features->strides[ARRAY_LHS])) {
    return;
  }
  for (int i = 0; i < contraction->index_count; i++) {
    if (contraction->indices[i].bound == pixels->bound) contraction->indices[i].step *= scale;
  }
  contraction->bounds[pixels->bound].origin *= scale;
  contraction->bounds[pixels->bound].size *= scale;
  features->bound = pixels->bound;
  features->step = 1;
}

// Drops indices of size 1, and puts the others in the order in which they are best walked.
static void order_indices(Contraction *contraction, int64_t sizes[ROLE_COUNT]) {
  Index *indices = contraction->indices;
  int count = 0;
  for (int i = 0; i < contraction->index_count; i++) {
    sizes[indices[i].role] *= indices[i].size;
    if (indices[i].size != 1) indices[count++] = indices[i];
  }
  contraction->index_count = count;
  if (count > 1) qsort_r(indices, count, sizeof *indices, compare_indices, sizes);
  for (int i = count - 1; i > 0; i--) {
    absorb_features(contraction, &indices[i - 1], &indices[i]);
  }
}

// The axes of `role` in `array`, with neighbours merged where they can be.
static Axes collect_axes(Arena *arena, const Contraction *contraction, Array array, Role role) {
  Axes axes = {0};
  for (int i = 0; i < contraction->index_count; i++) {
    const Index *index = &contraction->indices[i];
    if (index->role != role) continue;
    Axis axis = {index->size, index->strides[array], array == ARRAY_LHS ? index->step : 0,
                 index->bound};
    Axis *outer = axes.count > 0 ? &axes.at[axes.count - 1] : NULL;
    if (outer && outer->stride == offset_advance(0, axis.size, axis.stride) &&
        outer->step == axis.size * axis.step && (!axis.step || outer->bound == axis.bound)) {
      axis.size *= outer->size;
      *outer = axis;
    } else {
      ARENA_APPEND(arena, axes.at, axes.count, axis);
    }
  }
  if (axes.count == 0) ARENA_APPEND(arena, axes.at, axes.count, (Axis){.size = 1});
  return axes;
}

static Stack build_stack(Arena *arena, const Contraction *contraction, Array array) {
  Stack stack = {.type = contraction->types[array], .offset = contraction->offsets[array]};
  for (Side side = 0; side < SIDE_COUNT; side++) {
    stack.sides[side] = collect_axes(arena, contraction, array, stack_roles[array][side]);
  }
  if (array == ARRAY_LHS) {
    stack.bounds = contraction->bounds;
    stack.bound_count = contraction->bound_count;
  }
  return stack;
}

// Roughly the cycles for each element of a copy that runs along `side`.
static double copy_cost(const Stack *stack, Side side) {
  const Axes *axes = &stack->sides[side];
  const Axis *axis = &axes->at[axes->count - 1];
  if (axis->size <= 1) return INFINITY;
  if (axis->stride == 1 && axes->count == 1 && stack->bound_count == 0) return 0;  // No copy.
  double element = axis->stride == 1 ? 0.1 : llabs(axis->stride) <= 16 ? 1 : 2;
  return element + 16 / (double)axis->size;
}

static Side cheapest_side(const Stack *stack) {
  return copy_cost(stack, SIDE_ROW) < copy_cost(stack, SIDE_COLUMN) ? SIDE_ROW : SIDE_COLUMN;
}

static void transpose(Product *product) {
  Product old = *product;
  product->transposed = true;
  product->sizes[ROLE_ROW] = old.sizes[ROLE_COLUMN];
  product->sizes[ROLE_COLUMN] = old.sizes[ROLE_ROW];
  for (Array array = 0; array < ARRAY_COUNT; array++) {
    const Stack *source = &old.stacks[array == ARRAY_RESULT ? array : 1 - array];
    product->stacks[array] = *source;
    product->stacks[array].sides[SIDE_ROW] = source->sides[SIDE_COLUMN];
    product->stacks[array].sides[SIDE_COLUMN] = source->sides[SIDE_ROW];
  }
}

// Lanes suit many tiny matrices, and thin ones that are interleaved, as in a depthwise convolution.
static bool suits_lanes(const Product *product) {
  const int64_t *sizes = product->sizes;
  if (sizes[ROLE_BATCH] < 8 || type_is(product->arithmetic.sum_type, CLASS_COMPLEX)) return false;
  if (elements_of(sizes, ARRAY_LHS) * sizes[ROLE_COLUMN] <= 64.0 * sizes[ROLE_BATCH]) return true;
  const Stack *largest = &product->stacks[largest_array_with(sizes, ROLE_BATCH)];
  return min_i64(sizes[ROLE_ROW], sizes[ROLE_COLUMN]) <= 4 &&
         copy_cost(largest, SIDE_BATCH) < copy_cost(largest, cheapest_side(largest));
}

// Whether panels.h takes the numbers of an operand as they are.
static bool needs_no_conversion(const Product *product, Array array) {
  const Arithmetic *arithmetic = &product->arithmetic;
  const Parts *parts = &arithmetic->passes[0][array ^ product->transposed];
  ElementType type = product->stacks[array].type;
  return arithmetic->sum_type == TYPE_F32 && !arithmetic->narrow_type &&
         arithmetic->pass_count == 1 && (type == TYPE_F32 || type == TYPE_BF16) &&
         (parts->kind == PARTS_WHOLE || parts_are_bf16(parts));
}

// Whether the lhs has several axes on a side, as patches have, and can be read without a copy.
static bool suits_lists(const Product *product) {
  const Stack *lhs = &product->stacks[ARRAY_LHS];
  return lhs->sides[SIDE_ROW].count + lhs->sides[SIDE_COLUMN].count > 2 && lhs->bound_count == 0 &&
         lhs->type == TYPE_F32 && needs_no_conversion(product, ARRAY_LHS) &&
         product->arithmetic.passes[0][product->transposed].kind == PARTS_WHOLE;
}

// Vectors run along the columns. Long sums repay storing the result across its rows, if that fills
// the vectors or saves copying the lhs.
static bool suits_transposing(const Product *product) {
  enum { LONG_SUM = 16, FULL_VECTOR = 8 };
  const int64_t *sizes = product->sizes;
  if (sizes[ROLE_DEPTH] >= LONG_SUM) {
    int64_t fewest = suits_lists(product) ? 1 : PANEL_FEW_ROWS;
    if (min_i64(sizes[ROLE_ROW], sizes[ROLE_COLUMN]) <= fewest) {
      return sizes[ROLE_COLUMN] < sizes[ROLE_ROW];
    }
    if (suits_lists(product) && sizes[ROLE_COLUMN] >= FULL_VECTOR) return false;
  }
  return cheapest_side(&product->stacks[ARRAY_RESULT]) == SIDE_ROW;
}

static void orient(Product *product) {
  Stack *stacks = product->stacks;
  if (suits_transposing(product)) transpose(product);
  product->in_lanes = suits_lanes(product);
  product->in_floats = product->arithmetic.of_bytes && !product->in_lanes;
  for (Array array = 0; array < ARRAY_COUNT; array++) {
    // Complex numbers are multiplied as pairs of reals, which lie along the lhs's rows.
    bool is_free = array == ARRAY_RHS ||
                   (array == ARRAY_LHS && !type_is(product->arithmetic.sum_type, CLASS_COMPLEX));
    stacks[array].inner = is_free ? cheapest_side(&stacks[array]) : SIDE_COLUMN;
    if (product->in_lanes) stacks[array].inner = SIDE_BATCH;
  }
}

// The length of nearly equal pieces of `size`, of about `limit` at most.
static int64_t piece_of(int64_t size, int64_t limit) {
  if (size <= limit) return max_i64(size, 1);
  int64_t piece = divide_up(size, divide_up(size, max_i64(limit, 1)));
  return piece < TILE_ALIGNMENT ? piece : min_i64(align_up(piece, TILE_ALIGNMENT), size);
}

static int64_t shorter_side(const Product *product) {
  return min_i64(product->sizes[ROLE_ROW], product->sizes[ROLE_COLUMN]);
}

// The longest that a tile should be along the free side of an operand. A thin product reads its
// large operand in long runs, whichever way those lie.
static int64_t side_limit(const Product *product, Array array) {
  int64_t shorter = shorter_side(product);
  if (shorter > THIN_SIDE) return TILE_SIDE;
  if (stack_roles[array][product->stacks[array].inner] != ROLE_DEPTH) {
    return shorter <= 2 ? THIN_BLOCK_ELEMENTS / TILE_ALIGNMENT : TILE_SIDE;
  }
  return clamp_i64(THIN_BLOCK_ELEMENTS / product->tile[ROLE_DEPTH], 4 * shorter, TILE_SIDE);
}

static void fit_cache(Product *product) {
  const int64_t *sizes = product->sizes;
  int64_t *tile = product->tile;
  tile[ROLE_DEPTH] = max_i64(sizes[ROLE_DEPTH], 1);
  if (product->in_lanes) {
    tile[ROLE_BATCH] = piece_of(sizes[ROLE_BATCH], MAX_LANES);
    int64_t room = SMALL_BLOCK_ELEMENTS / tile[ROLE_BATCH];
    int64_t side = room / min_i64(tile[ROLE_DEPTH], 8);
    tile[ROLE_ROW] = piece_of(sizes[ROLE_ROW], max_i64(side, TILE_ALIGNMENT));
    tile[ROLE_COLUMN] = piece_of(sizes[ROLE_COLUMN], max_i64(side, TILE_ALIGNMENT));
    return;
  }
  tile[ROLE_ROW] = piece_of(sizes[ROLE_ROW], side_limit(product, ARRAY_LHS));
  tile[ROLE_COLUMN] = piece_of(sizes[ROLE_COLUMN], side_limit(product, ARRAY_RHS));
  int64_t longer = max_i64(tile[ROLE_ROW], tile[ROLE_COLUMN]);
  int64_t shorter = min_i64(tile[ROLE_ROW], tile[ROLE_COLUMN]);
  int64_t room = SMALL_BLOCK_ELEMENTS / longer / max_i64(shorter, tile[ROLE_DEPTH]);
  tile[ROLE_BATCH] = piece_of(sizes[ROLE_BATCH], room);
}

static double count_tiles(const Product *product) {
  double count = 1;
  for (Role role = 0; role < ROLE_COUNT; role++) {
    count *= (double)divide_up(max_i64(product->sizes[role], 1), product->tile[role]);
  }
  return count;
}

// The role along which to halve a tile at the least cost in further copies, or ROLE_COUNT if the
// tile is too small.
static Role cheapest_cut(const Product *product) {
  enum { SHORTEST_CUT = 2 * TILE_ALIGNMENT, PARTIAL_SUM_COST = 6, RUN_COST = 48 };
  const int64_t *tile = product->tile;
  if (tile[ROLE_BATCH] >= (product->in_lanes ? SHORTEST_CUT : 2)) return ROLE_BATCH;
  // For each term, in copies of an element. Each half packs the other operand again, or leaves sums
  // that have to be added up; and the arrays that are dense along the cut get twice the runs.
  double costs[ROLE_COUNT] = {
      [ROLE_ROW] = 1.0 / (double)tile[ROLE_ROW],
      [ROLE_COLUMN] = 1.0 / (double)tile[ROLE_COLUMN],
      [ROLE_DEPTH] = PARTIAL_SUM_COST / (double)tile[ROLE_DEPTH],
  };
  static const Role missing[ARRAY_COUNT] = {ROLE_COLUMN, ROLE_ROW, ROLE_DEPTH};
  for (Array array = 0; array < ARRAY_COUNT; array++) {
    Role dense = stack_roles[array][product->stacks[array].inner];
    costs[dense] += RUN_COST / ((double)tile[dense] * (double)tile[missing[array]]);
  }
  Role best = ROLE_COUNT;
  for (Role role = ROLE_ROW; role < ROLE_COUNT; role++) {
    if (tile[role] >= SHORTEST_CUT && (best == ROLE_COUNT || costs[role] < costs[best])) {
      best = role;
    }
  }
  return best;
}

// Halves tiles until there are enough to share evenly. Smaller tiles copy more, so their number
// grows only as the fourth root of the work.
static void share_out(Product *product) {
  enum { ELEMENT_COST = 8, LEAST_SHARED_WORK = 1 << 20, MOST_WANTED = 64, ANY_COUNT_IS_EVEN = 8 };
  double work = elements_of(product->sizes, ARRAY_LHS) * (double)product->sizes[ROLE_COLUMN];
  for (Array array = 0; array < ARRAY_COUNT; array++) {
    work += ELEMENT_COST * elements_of(product->sizes, array);
  }
  product->worth_sharing = work >= LEAST_SHARED_WORK;
  if (!product->worth_sharing) return;
  double wanted = fmin(0.7 * sqrt(sqrt(work / LEAST_SHARED_WORK)), MOST_WANTED);
  for (;;) {
    double count = count_tiles(product);
    bool is_even = count > ANY_COUNT_IS_EVEN || fmod(count, 2) == 0;
    Role role = count >= wanted && is_even ? ROLE_COUNT : cheapest_cut(product);
    if (role == ROLE_COUNT) return;
    product->tile[role] = piece_of(product->tile[role], divide_up(product->tile[role], 2));
  }
}

// Whether every tile's block of the array is a Block. Describes the first tile's.
static bool lies_in_blocks(const Product *product, Array array, Block *block) {
  Extent extent = {0};
  for (Side side = 0; side < SIDE_COUNT; side++) {
    extent.sizes[side] = product->sizes[stack_roles[array][side]];
  }
  if (product->tile[ROLE_BATCH] == 1) extent.sizes[SIDE_BATCH] = 1;
  return stack_view(&product->stacks[array], NULL, &extent, block);
}

static void choose_access(Product *product) {
  if (product->in_lanes || product->sizes[ROLE_DEPTH] == 0) return;
  product->is_whole = count_tiles(product) == 1;
  for (Array array = 0; array < ARRAY_COUNT; array++) {
    Factor *factor = &product->whole[array];
    bool fits = product->stacks[array].type == product->arithmetic.sum_type;
    if (array != ARRAY_RESULT) {
      fits = needs_no_conversion(product, array);
      factor->rounds = parts_are_bf16(&product->arithmetic.passes[0][array ^ product->transposed]);
    }
    if (fits && lies_in_blocks(product, array, &factor->block)) {
      product->access[array] = ACCESS_IN_PLACE;
    } else {
      product->is_whole = false;
    }
  }
  if (suits_lists(product) && product->tile[ROLE_BATCH] == 1) {
    product->access[ARRAY_LHS] = ACCESS_LISTED;
  }
}

// As much of the depth as the buffers have room for, and at most what lists of offsets should hold.
static int64_t choose_depth_step(const Product *product) {
  const int64_t *tile = product->tile;
  int64_t longest = 0;
  if (product->access[ARRAY_LHS] == ACCESS_BUFFERED) longest = tile[ROLE_ROW];
  if (product->access[ARRAY_RHS] == ACCESS_BUFFERED) longest = max_i64(longest, tile[ROLE_COLUMN]);
  int64_t room = product->in_lanes                    ? SMALL_BLOCK_ELEMENTS
                 : shorter_side(product) <= THIN_SIDE ? THIN_BLOCK_ELEMENTS
                                                      : BLOCK_ELEMENTS;
  room /= max_i64(tile[ROLE_BATCH] * longest, 1);
  int64_t most = product->in_floats ? EXACT_BYTE_TERMS : SMALL_BLOCK_ELEMENTS;
  return piece_of(tile[ROLE_DEPTH], clamp_i64(room, TILE_ALIGNMENT, most));
}

static void size_buffers(Product *product) {
  product->depth_step = choose_depth_step(product);
  int64_t step[ROLE_COUNT] = {product->tile[ROLE_BATCH], product->tile[ROLE_ROW],
                              product->tile[ROLE_COLUMN], product->depth_step};
  ElementType sum_type = product->arithmetic.sum_type;
  for (Array array = 0; array < ARRAY_COUNT; array++) {
    const Stack *stack = &product->stacks[array];
    const Role *roles = stack_roles[array];
    int64_t sizes[SIDE_COUNT] = {step[roles[0]], step[roles[1]], step[roles[2]]};
    product->table_bytes = max_i64(product->table_bytes, stack_table_bytes(stack, sizes));
    if (array != ARRAY_RESULT && product->access[array] != ACCESS_BUFFERED) continue;
    // Each complex number of the rhs becomes four reals.
    int copies = array == ARRAY_RHS && type_is(sum_type, CLASS_COMPLEX) ? 2 : 1;
    int64_t bytes = sizes[0] * sizes[1] * sizes[2] *
                    max_i64(type_bytes(stack->type), copies * type_bytes(sum_type));
    product->buffer_bytes[array] = align_up(bytes, POOL_SCRATCH_ALIGNMENT);
  }
}

const Product *product_plan(Arena *arena, Contraction *contraction) {
  Product *product = ARENA_NEW(arena, Product);
  *product = (Product){.arithmetic = contraction->arithmetic, .sizes = {1, 1, 1, 1}};
  order_indices(contraction, product->sizes);
  for (Array array = 0; array < ARRAY_COUNT; array++) {
    product->stacks[array] = build_stack(arena, contraction, array);
  }
  orient(product);
  fit_cache(product);
  share_out(product);
  choose_access(product);
  size_buffers(product);
  return product;
}
