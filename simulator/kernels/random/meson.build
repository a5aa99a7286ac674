kernel_libraries += static_library(
  'random',
  files('bits.c', 'distribution.c'),
  c_args: vectorize,
  dependencies: program,
  kwargs: internal,
)
