// The reduce_window whose windows all reach one end of a dimension, as cumsum's do, in linear time.
#pragma once

#include "simulator/kernels/indexing/combiner.h"

// XLA takes the elements of a window up to this size in order, so programs may rely on that.
enum { SHORT_WINDOW = 16 };

// Lives in the arena of its setup and never changes, so any thread may run it.
typedef struct Cumulative Cumulative;

// NULL for any other reduce_window. Otherwise sets the kernel's scratch size. Borrows `combiner`.
const Cumulative *cumulative_prepare(KernelSetup *setup, const Combiner *combiner);

MUST_USE Status *cumulative_run(const Cumulative *cumulative, const KernelCall *call);
