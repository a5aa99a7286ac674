// Puts one line in order by encoded keys, in linear time. Any thread may call it.
#pragma once

#include <stdint.h>

// Word w of element i is at[w * stride + i]. Elements compare by their words, first to last.
typedef struct Words {
  const uint32_t *at;
  int64_t stride;
  int count;
} Words;

// Lists the positions of the `wanted` least of `length` elements, in order, and the lower position
// first on ties. `length` is below 2^32. `order` and `spare` each have room for `length` items.
void order_by_words(Words words, int64_t length, int64_t wanted, int64_t *order, uint64_t *spare);
