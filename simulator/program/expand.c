// The table of expansions.
#include "simulator/program/expand.h"

Status *op_expand(UNUSED Arena *arena, UNUSED Region *region, UNUSED Op *op,
                  UNUSED Expansion settings) {
  return NULL;
}
