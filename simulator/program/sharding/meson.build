program_sources += files(
  'collective.c',
  'factors.c',
  'graph.c',
  'gspmd.c',
  'manual.c',
  'propagate.c',
  'sharding.c',
  'tiling.c',
  'unreduced.c',
)
