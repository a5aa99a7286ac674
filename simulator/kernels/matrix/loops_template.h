// The loops of one element type. loops.c includes this with Element and TYPED(name) defined.

#define LANES ((int64_t)(VECTOR_BYTES / sizeof(Element)))
#define Panel TYPED(Panel)
#define Vector TYPED(Vector)
#define add_scaled_rows TYPED(add_scaled_rows)
#define add_terms TYPED(add_terms)
#define element_at TYPED(element_at)
#define expand_numbers TYPED(expand_numbers)
#define inner_product TYPED(inner_product)
#define multiply_blocks TYPED(multiply_blocks)
#define multiply_by_panels TYPED(multiply_by_panels)
#define multiply_in_lanes TYPED(multiply_in_lanes)
#define multiply_panel TYPED(multiply_panel)
#define multiply_rows TYPED(multiply_rows)
#define pack_panel TYPED(pack_panel)
#define sum_lanes TYPED(sum_lanes)

typedef Element Vector
    __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(Element)), may_alias));

static void add_terms(void *sums, const void *terms, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    ((Element *)sums)[i] += ((const Element *)terms)[i];
  }
}

static Element *element_at(const Block *block, int64_t batch, int64_t row, int64_t column) {
  return (Element *)block->data + batch * block->strides[SIDE_BATCH] +
         row * block->strides[SIDE_ROW] + column * block->strides[SIDE_COLUMN];
}

// sums[i] += a[k, i] * b[k, i], where k has a stride in each.
static void sum_lanes(Element *sums, int64_t count, const Element *a, int64_t a_stride,
                      const Element *b, int64_t b_stride, int64_t depth, bool adds) {
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    Vector sum = {0};
    for (int64_t k = 0; k < depth; k++) {
      sum += *(const Vector *)&a[k * a_stride + i] * *(const Vector *)&b[k * b_stride + i];
    }
    if (adds) sum += *(Vector *)&sums[i];
    *(Vector *)&sums[i] = sum;
  }
  for (; i < count; i++) {
    Element sum = 0;
    for (int64_t k = 0; k < depth; k++) {
      sum += a[k * a_stride + i] * b[k * b_stride + i];
    }
    sums[i] = adds ? sums[i] + sum : sum;
  }
}

static Element inner_product(const Element *a, const Element *b, int64_t count) {
  Vector sums[4] = {0};
  int64_t k = 0;
  for (; k + 4 * LANES <= count; k += 4 * LANES) {
    for (int i = 0; i < 4; i++) {
      sums[i] += ((const Vector *)&a[k])[i] * ((const Vector *)&b[k])[i];
    }
  }
  for (; k + LANES <= count; k += LANES) {
    sums[0] += *(const Vector *)&a[k] * *(const Vector *)&b[k];
  }
  Vector total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  Element sum = 0;
  for (int i = 0; i < LANES / 2; i++) {
    sum += total[i] + total[i + LANES / 2];
  }
  for (; k < count; k++) {
    sum += a[k] * b[k];
  }
  return sum;
}

// A row times a matrix with dense rows, which it reads in order, four at a time.
static void add_scaled_rows(Element *restrict sums, int64_t count, const Element *a,
                            const Element *b, int64_t stride, int64_t depth) {
  int64_t k = 0;
  for (; k + 4 <= depth; k += 4) {
    const Element *row = b + k * stride;
    for (int64_t i = 0; i < count; i++) {
      sums[i] += a[k] * row[i] + a[k + 1] * row[stride + i] + a[k + 2] * row[2 * stride + i] +
                 a[k + 3] * row[3 * stride + i];
    }
  }
  for (; k < depth; k++) {
    for (int64_t i = 0; i < count; i++) {
      sums[i] += a[k] * b[k * stride + i];
    }
  }
}

// For a lhs with few rows, which are dense.
static void multiply_rows(const Block *sums, const Block *lhs, const Block *rhs, int64_t batch,
                          bool adds) {
  int64_t columns = sums->sizes[SIDE_COLUMN];
  int64_t depth = rhs->sizes[SIDE_ROW];
  for (int64_t row = 0; row < sums->sizes[SIDE_ROW]; row++) {
    Element *target = element_at(sums, batch, row, 0);
    const Element *a = element_at(lhs, batch, row, 0);
    if (!adds) memset(target, 0, columns * sizeof *target);
    if (rhs->inner == SIDE_COLUMN) {
      add_scaled_rows(target, columns, a, element_at(rhs, batch, 0, 0), rhs->strides[SIDE_ROW],
                      depth);
      continue;
    }
    for (int64_t i = 0; i < columns; i++) {
      target[i] += inner_product(a, element_at(rhs, batch, 0, i), depth);
    }
  }
}

// Up to PANEL_DEPTH rows of the rhs, each two vectors wide.
typedef struct Panel {
  const Element *data;
  int64_t stride;
  int64_t depth;
  int64_t columns;  // That count. The others hold zeros.
} Panel;

// Multiplies up to PANEL_ROWS rows of the lhs by a panel, with all sums in registers.
static inline void multiply_panel(Element *target, int64_t target_stride, int64_t rows,
                                  const Element *a, const int64_t *a_strides, const Panel *panel,
                                  bool adds) {
  const Element *a_rows[PANEL_ROWS];
  for (int i = 0; i < PANEL_ROWS; i++) {
    a_rows[i] = a + min_i64(i, rows - 1) * a_strides[SIDE_ROW];
  }
  Vector sums[PANEL_ROWS][2] = {0};
  for (int64_t k = 0; k < panel->depth; k++) {
    const Vector *b = (const Vector *)&panel->data[k * panel->stride];
    for (int i = 0; i < PANEL_ROWS; i++) {
      Element factor = a_rows[i][k * a_strides[SIDE_COLUMN]];
      sums[i][0] += factor * b[0];
      sums[i][1] += factor * b[1];
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < PANEL_ROWS; i++) {
    if (i >= rows) break;
    Element *row = target + i * target_stride;
    if (panel->columns == 2 * LANES) {
      Vector *vectors = (Vector *)row;
      for (int j = 0; j < 2; j++) {
        if (adds) sums[i][j] += vectors[j];
        vectors[j] = sums[i][j];
      }
      continue;
    }
    Vector both[2] = {sums[i][0], sums[i][1]};
    for (int64_t j = 0; j < panel->columns; j++) {
      row[j] = ((const Element *)both)[j] + (adds ? row[j] : 0);
    }
  }
}

static void pack_panel(Panel *panel, const int64_t *strides, Vector *buffer) {
  for (int64_t k = 0; k < panel->depth; k++) {
    const Element *source = panel->data + k * strides[SIDE_ROW];
    bool is_dense = strides[SIDE_COLUMN] == 1 && panel->columns == 2 * LANES;
    buffer[2 * k] = is_dense ? ((const Vector *)source)[0] : (Vector){0};
    buffer[2 * k + 1] = is_dense ? ((const Vector *)source)[1] : (Vector){0};
    for (int64_t j = 0; !is_dense && j < panel->columns; j++) {
      ((Element *)&buffer[2 * k])[j] = source[j * strides[SIDE_COLUMN]];
    }
  }
  panel->data = (const Element *)buffer;
  panel->stride = 2 * LANES;
}

static void multiply_by_panels(const Block *sums, const Block *lhs, const Block *rhs, int64_t batch,
                               bool adds) {
  _Alignas(VECTOR_BYTES) Vector buffer[2 * PANEL_DEPTH];
  int64_t rows = sums->sizes[SIDE_ROW];
  for (int64_t k = 0; k < rhs->sizes[SIDE_ROW]; k += PANEL_DEPTH, adds = true) {
    for (int64_t column = 0; column < sums->sizes[SIDE_COLUMN]; column += 2 * LANES) {
      Panel panel = {
          .data = element_at(rhs, batch, k, column),
          .stride = rhs->strides[SIDE_ROW],
          .depth = min_i64(PANEL_DEPTH, rhs->sizes[SIDE_ROW] - k),
          .columns = min_i64(2 * LANES, sums->sizes[SIDE_COLUMN] - column),
      };
      if (rhs->inner != SIDE_COLUMN || panel.columns < 2 * LANES || rows > 4 * PANEL_ROWS) {
        pack_panel(&panel, rhs->strides, buffer);
      }
      for (int64_t row = 0; row < rows; row += PANEL_ROWS) {
        multiply_panel(element_at(sums, batch, row, column), sums->strides[SIDE_ROW], rows - row,
                       element_at(lhs, batch, row, k), lhs->strides, &panel, adds);
      }
    }
  }
}

static void multiply_in_lanes(const Block *sums, const Block *lhs, const Block *rhs, bool adds) {
  for (int64_t row = 0; row < sums->sizes[SIDE_ROW]; row++) {
    for (int64_t column = 0; column < sums->sizes[SIDE_COLUMN]; column++) {
      sum_lanes(element_at(sums, 0, row, column), sums->sizes[SIDE_BATCH],
                element_at(lhs, 0, row, 0), lhs->strides[SIDE_COLUMN],
                element_at(rhs, 0, 0, column), rhs->strides[SIDE_ROW], rhs->sizes[SIDE_ROW], adds);
    }
  }
}

static void multiply_blocks(const Block *sums, const Block *lhs, const Block *rhs, bool adds) {
  if (sums->inner == SIDE_BATCH) {
    multiply_in_lanes(sums, lhs, rhs, adds);
    return;
  }
  bool by_rows = sums->sizes[SIDE_ROW] <= 2 && lhs->inner == SIDE_COLUMN;
  for (int64_t batch = 0; batch < sums->sizes[SIDE_BATCH]; batch++) {
    (by_rows ? multiply_rows : multiply_by_panels)(sums, lhs, rhs, batch, adds);
  }
}

static Block expand_numbers(const Block *source, void *buffer) {
  const int64_t *strides = source->strides;
  int64_t columns = source->sizes[SIDE_COLUMN];
  Element *target = buffer;
  for (int64_t batch = 0; batch < source->sizes[SIDE_BATCH]; batch++) {
    for (int64_t row = 0; row < source->sizes[SIDE_ROW]; row++, target += 4 * columns) {
      const Element *number = (const Element *)source->data +
                              2 * (batch * strides[SIDE_BATCH] + row * strides[SIDE_ROW]);
      for (int64_t i = 0; i < columns; i++, number += 2 * strides[SIDE_COLUMN]) {
        target[2 * i] = target[2 * (columns + i) + 1] = number[0];
        target[2 * i + 1] = number[1];
        target[2 * (columns + i)] = -number[1];
      }
    }
  }
  int64_t sizes[] = {source->sizes[SIDE_BATCH], 2 * source->sizes[SIDE_ROW], 2 * columns};
  return block_dense(type_real_part(source->type), SIDE_COLUMN, buffer, sizes);
}

static const TypedLoops TYPED(loops) = {
    .multiply = multiply_blocks,
    .add = add_terms,
    .expand_complex = expand_numbers,
};

#undef Element
#undef TYPED
