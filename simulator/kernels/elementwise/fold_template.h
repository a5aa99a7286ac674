// Reduces a row of Elements: a part of the integer and float templates.
//
// Everything is always inlined, so that `combine` is too and the lanes stay in registers.

typedef Element NAME(Combine)(Element a, Element b);

__attribute__((always_inline)) static inline void NAME(fold_lanes)(NAME(Combine) * combine,
                                                                   Element *lanes,
                                                                   const Element *more, int count) {
#pragma omp simd
  for (int i = 0; i < count; i++) {
    lanes[i] = combine(lanes[i], more[i]);
  }
}

// Goes through the row in many lanes, then in few, then in one, whatever the width of a vector.
__attribute__((always_inline)) static inline Element NAME(fold)(NAME(Combine) * combine,
                                                                const Element *row,
                                                                int64_t length) {
  enum { MANY = 32, FEW = 8 };
  Element total = row[0];
  int64_t done = 1;
  if (length >= FEW) {
    Element few[FEW];
    memcpy(few, row, sizeof few);
    done = FEW;
    if (length >= MANY) {
      Element many[MANY];
      memcpy(many, row, sizeof many);
      for (done = MANY; length - done >= MANY; done += MANY) {
        NAME(fold_lanes)(combine, many, row + done, MANY);
      }
      NAME(fold_lanes)(combine, many, many + 2 * FEW, 2 * FEW);
      NAME(fold_lanes)(combine, many, many + FEW, FEW);
      memcpy(few, many, sizeof few);
    }
    for (; length - done >= FEW; done += FEW) {
      NAME(fold_lanes)(combine, few, row + done, FEW);
    }
    NAME(fold_lanes)(combine, few, few + FEW / 2, FEW / 2);
    total = combine(combine(few[0], few[2]), combine(few[1], few[3]));
  }
  for (; done < length; done++) {
    total = combine(total, row[done]);
  }
  return total;
}
