onednn = cc.find_library('dnnl', has_headers: 'dnnl.h')
openmp = dependency('openmp')

# Sums of products have no prescribed rounding, so these loops may fuse multiplies with adds.
foreach name, arguments : instruction_sets
  kernel_libraries += static_library(
    name + '_product_loops',
    'loops.c',
    c_args: arguments + ['-O3', '-ffp-contract=fast', '-DLOOPS=product_loops_' + name],
    dependencies: program,
    kwargs: internal,
  )
endforeach

kernel_sources += files(
  'arithmetic.c',
  'convolution.c',
  'dot.c',
  'fft.c',
  'lapack.c',
  'linear_algebra.c',
  'onednn.c',
  'product_plan.c',
  'product_run.c',
  'stack.c',
)

# OpenBLAS comes before LAPACKE, so that LAPACKE calls it whichever LAPACK the system prefers.
kernel_dependencies += [
  onednn,
  openmp,
  dependency('openblas'),
  dependency('lapacke'),
  dependency('fftw3'),
]
