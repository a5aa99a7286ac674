// The fusions that have a reducer.
#pragma once

#include "simulator/kernels/kernel.h"

typedef struct Reduction Reduction;

// These two are the halves of a Kernel, with a Reduction in place of its state.
MUST_USE Status *reduction_prepare(KernelSetup *setup, const Reduction **reduction);
MUST_USE Status *reduction_run(const Reduction *reduction, const KernelCall *call);
