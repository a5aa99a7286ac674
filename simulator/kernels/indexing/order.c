// Sorts items that hold a word above a position: by radix, and then each tie by the next word.
#include "simulator/kernels/indexing/order.h"

#include <string.h>

#include "base/arithmetic.h"

enum { LONGEST_COUNTED = 64, NARROW_DIGIT = 8, WIDE_DIGIT = 11, SHORTEST_WIDE = 4096 };

static inline uint64_t make_item(uint32_t word, uint32_t position) {
  return (uint64_t)word << 32 | position;
}

static inline uint32_t item_word(uint64_t item) {
  return item >> 32;
}

// An item's place is the number of those that belong before it. This is quadratic, but it is
// vectorised and has no branch to mispredict.
static void sort_by_counting(uint64_t *items, uint64_t *spare, int count) {
  int32_t words[LONGEST_COUNTED];  // Signed, which is all that SSE2 can compare.
  int32_t places[LONGEST_COUNTED];
  int padded = (int)align_up(count, 4);
  for (int i = 0; i < padded; i++) {
    words[i] = i < count ? (int32_t)(item_word(items[i]) ^ INT32_MIN) : 0;
    places[i] = 0;
  }
  for (int k = 0; k < count; k++) {
    for (int i = 0; i < padded; i++) {
      places[i] += (words[k] < words[i]) | ((words[k] == words[i]) & (k < i));
    }
  }
  for (int i = 0; i < count; i++) {
    spare[places[i]] = items[i];
  }
  memcpy(items, spare, count * sizeof *items);
}

// Always inlined, so that `bits` is constant.
__attribute__((always_inline)) static inline void sort_by_radix(int bits, uint64_t *items,
                                                                uint64_t *spare, int64_t count) {
  int passes = (32 + bits - 1) / bits;
  uint32_t mask = (1U << bits) - 1;
  uint32_t histograms[3 << WIDE_DIGIT];
  memset(histograms, 0, (passes << bits) * sizeof *histograms);
  for (int64_t i = 0; i < count; i++) {
#pragma GCC unroll 4
    for (int pass = 0; pass < passes; pass++) {
      histograms[(pass << bits) + (item_word(items[i]) >> pass * bits & mask)]++;
    }
  }
  uint64_t *source = items;
  for (int pass = 0; pass < passes; pass++) {
    uint32_t *cursors = histograms + (pass << bits);
    int shift = 32 + pass * bits;
    if (cursors[source[0] >> shift & mask] == count) continue;
    for (uint32_t digit = 0, total = 0; digit <= mask; digit++) {
      uint32_t occurrences = cursors[digit];
      cursors[digit] = total;
      total += occurrences;
    }
    uint64_t *target = source == items ? spare : items;
    for (int64_t i = 0; i < count; i++) {
      target[cursors[source[i] >> shift & mask]++] = source[i];
    }
    source = target;
  }
  if (source != items) memcpy(items, source, count * sizeof *items);
}

// Stable. Never inlined, which keeps its histograms out of the frames of a recursion.
__attribute__((noinline)) static void sort_by_word(uint64_t *items, uint64_t *spare,
                                                   int64_t count) {
  if (count <= LONGEST_COUNTED) {
    sort_by_counting(items, spare, (int)count);
  } else if (count < SHORTEST_WIDE) {
    sort_by_radix(NARROW_DIGIT, items, spare, count);
  } else {
    sort_by_radix(WIDE_DIGIT, items, spare, count);
  }
}

// The items hold the first of `words`. Only the first `wanted` need end up in order.
static void sort_items(Words words, uint64_t *items, uint64_t *spare, int64_t count,
                       int64_t wanted) {
  sort_by_word(items, spare, count);
  if (words.count == 1) return;
  Words rest = {words.at + words.stride, words.stride, words.count - 1};
  for (int64_t first = 0, end; first < min_i64(count, wanted); first = end) {
    end = first + 1;
    while (end < count && item_word(items[end]) == item_word(items[first])) {
      end++;
    }
    if (end - first == 1) continue;
    for (int64_t i = first; i < end; i++) {
      items[i] = make_item(rest.at[(uint32_t)items[i]], items[i]);
    }
    sort_items(rest, items + first, spare, end - first, wanted - first);
  }
}

// A bound that at least `wanted` words do not exceed, and usually few more. It is taken from the
// minima of the line's columns, when the line is folded into rows of `width`.
static uint32_t find_bound(const uint32_t *words, int64_t length, int64_t wanted, int64_t width,
                           uint64_t *items, uint64_t *spare) {
  uint32_t *restrict minima = (uint32_t *)spare;
  memcpy(minima, words, width * sizeof *words);
  for (int64_t row = width; row < length; row += width) {
    int64_t columns = min_i64(width, length - row);
    for (int64_t i = 0; i < columns; i++) {
      minima[i] = words[row + i] < minima[i] ? words[row + i] : minima[i];
    }
  }
  for (int64_t i = 0; i < width; i++) {
    items[i] = make_item(minima[i], 0);
  }
  sort_by_word(items, items + width, width);
  return item_word(items[wanted - 1]);
}

// Makes an item of each word up to `bound`. Returns how many there are.
static int64_t collect_up_to(const uint32_t *words, int64_t length, uint32_t bound,
                             uint64_t *items) {
  enum { BLOCK = 16 };
  int64_t count = 0;
  for (int64_t first = 0; first < length; first += BLOCK) {
    if (first + BLOCK <= length) {
      int hits = 0;
      for (int i = 0; i < BLOCK; i++) {
        hits += words[first + i] <= bound;
      }
      if (hits == 0) continue;
    }
    for (int64_t i = first; i < min_i64(first + BLOCK, length); i++) {
      items[count] = make_item(words[i], i);
      count += words[i] <= bound;
    }
  }
  return count;
}

void order_by_words(Words words, int64_t length, int64_t wanted, int64_t *order, uint64_t *spare) {
  uint64_t *items = (uint64_t *)order;
  int64_t count = length;
  int64_t width = (int64_t)align_up(2 * wanted, 16);
  if (length >= 3 * width) {
    uint32_t bound = find_bound(words.at, length, wanted, width, items, spare);
    count = collect_up_to(words.at, length, bound, items);
  } else {
    for (int64_t i = 0; i < length; i++) {
      items[i] = make_item(words.at[i], i);
    }
  }
  sort_items(words, items, spare, count, wanted);
  for (int64_t i = 0; i < wanted; i++) {
    order[i] = (uint32_t)items[i];
  }
}
