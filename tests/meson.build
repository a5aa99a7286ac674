criterion = dependency('criterion')

# One Criterion program for each source folder. `threaded` ones also run under ThreadSanitizer.
suites = {
  'base': {'tests': base, 'threaded': true},
  'driver': {'tests': driver, 'threaded': true},
  'driver/grpc': {'tests': api, 'threaded': true},
  'driver/pjrt': {'tests': api, 'threaded': true},
  'recorder': {'tests': api, 'threaded': true},
  'replay': {'tests': api, 'threaded': true},
  'api': {'tests': api, 'threaded': true},
  'simulator/program': {'tests': simulator},
  'simulator/program/mlir': {'tests': simulator},
  'simulator/kernels': {'tests': simulator},
  'simulator/kernels/elementwise': {'tests': simulator},
  'simulator/kernels/indexing': {'tests': simulator},
  'simulator/kernels/matrix': {'tests': simulator},
  'simulator/plan': {'tests': simulator},
  'simulator/device': {'tests': simulator, 'threaded': true},
}

support = static_library(
  'support',
  files(run_command('sh', '-c', 'ls support/*.c | grep -v sanitizers; true', check: true).stdout().split()),
  dependencies: [simulator, criterion],
  kwargs: internal,
)

foreach folder, suite : suites
  sources = run_command('sh', '-c', 'ls "$0"/*.c 2>/dev/null; true', folder, check: true).stdout().split()
  if sources.length() == 0
    continue
  endif
  name = folder.replace('/', '_')
  test(
    name,
    executable(
      name,
      sources + files('support/sanitizers.c'),
      link_with: support,
      dependencies: [suite['tests'], criterion, jansson],
      build_by_default: false,
    ),
    depends: [tpurr, libtpurr],
    env: {
      'TPURR': tpurr.full_path(),
      'TPURR_LIBRARY': libtpurr.full_path(),
      'TPURR_SOURCE': meson.project_source_root(),
    },
    suite: suite.get('threaded', false) ? 'threaded' : 'serial',
    timeout: 300,
  )
endforeach
