# `meson test -C build --benchmark --verbose` runs them all. One fails if it misses a target.
bench_support = static_library(
  'bench_support',
  files('figure.c', 'workload.c'),
  dependencies: recorder,
  build_by_default: false,
  kwargs: internal,
)

foreach name : ['shim', 'writer', 'memory', 'replayer']
  benchmark(
    name,
    executable(
      name,
      name + '.c',
      link_with: bench_support,
      dependencies: replay,
      build_by_default: false,
    ),
    timeout: 600,
  )
endforeach

benchmark(
  'compare',
  executable(
    'compare',
    'compare.c',
    link_with: bench_support,
    dependencies: replay,
    build_by_default: false,
  ),
  args: tpurr,
  timeout: 600,
)

benchmark(
  'tap',
  find_program('bash'),
  args: [
    '-c',
    'source "$0/scripts/environments.sh" && "$JAX_ENV/bin/python" "$0/bench/tap.py" "$1"',
    meson.project_source_root(),
    tpurr,
  ],
  depends: [libtpurr_tap, libtpurr_preload],
  timeout: 600,
)
