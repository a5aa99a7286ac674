kernel_libraries += static_library(
  'indexing',
  files(
    'bitcast.c',
    'blocks.c',
    'gather.c',
    'offsets.c',
    'runs.c',
    'split.c',
    '../random/bits.c',
    '../random/distribution.c',
  ),
  # Without this, -O2 vectorises only loops of a known length.
  c_args: '-ftree-vectorize',
  dependencies: program,
  kwargs: internal,
)
