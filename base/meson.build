base_dependencies = [threads, dependency('iconv'), libm, xxhash]
base = declare_dependency(
  link_with: static_library(
    'base',
    files(
      'arena.c',
      'clock.c',
      'heap.c',
      'log.c',
      'map.c',
      'path.c',
      'pool.c',
      'spelling.c',
      'status.c',
      'thread.c',
    ),
    dependencies: base_dependencies,
    kwargs: internal,
  ),
  include_directories: root,
  dependencies: base_dependencies,
)
