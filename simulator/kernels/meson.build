# Nothing reads errno or the exception flags, and keeping them would stop loops from vectorising.
loop_arguments = ['-fopenmp-simd', '-fno-math-errno', '-fno-trapping-math']
loop_arguments += cc.get_supported_arguments('-fpeel-loops', '-fno-var-tracking')
# Every loop of a template may be vectorised, and Clang would warn of each that cannot be.
loop_arguments += cc.get_supported_arguments('-Wno-pass-failed')

# The flags of each InstructionSet.
instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c', '-mpopcnt']
  avx512 = ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512']
  instruction_sets += {
    'avx2': avx2,
    'avx512': avx2 + avx512,
  }
endif

# Without this, -O2 vectorises only loops of a known length.
vectorize = '-ftree-vectorize'

kernel_sources = files(
  'check_subjects.c',
  'finite_check.c',
  'instruction_set.c',
  'planned.c',
  'runtime.c',
  'scratch.c',
  'split.c',
  'tensor.c',
  'tiles.c',
)
kernel_libraries = []
kernel_dependencies = [program]
subdir('collective')
subdir('custom')
subdir('elementwise')
subdir('indexing')
subdir('matrix')
subdir('random')

kernels = declare_dependency(
  link_with: static_library(
    'kernels',
    kernel_sources,
    dependencies: kernel_dependencies,
    link_with: kernel_libraries,
    kwargs: internal,
  ),
  dependencies: kernel_dependencies,
)
