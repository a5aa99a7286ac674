// The checks that stop a run at the op that makes its first NaN or infinity.
#pragma once

#include "simulator/kernels/kernel.h"

// The kernel to run after `op`, or NULL if it needs none. Its operands are the op's operands and
// then the op's results, and it has no results. It lives as long as the process.
const Kernel *finite_check_for(const Op *op, StopAt stop);
