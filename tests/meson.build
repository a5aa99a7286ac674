criterion = dependency('criterion')

# One Criterion program for each source folder. `threaded` ones also run under ThreadSanitizer,
# and `kernels` on each instruction set.
suites = {
  'base': {'tests': base, 'labels': 'threaded'},
  'driver': {'tests': driver, 'labels': 'threaded'},
  'driver/grpc': {'tests': api, 'labels': 'threaded'},
  'driver/pjrt': {'tests': api, 'labels': 'threaded'},
  'driver/pjrt/host': {
    'tests': api,
    'labels': 'threaded',
    'shares': files('driver/pjrt/host.c', 'driver/pjrt/programs.c'),
  },
  'recorder': {'tests': api, 'labels': 'threaded'},
  'recorder/tap': {
    'tests': [api, tap],
    'labels': 'threaded',
    'shares': files('driver/pjrt/host.c', 'driver/pjrt/programs.c'),
  },
  'replay': {'tests': api, 'labels': 'threaded'},
  'replay/report': {'tests': report},
  'api': {'tests': api, 'labels': 'threaded'},
  'simulator/program': {'tests': simulator},
  'simulator/program/mlir': {'tests': simulator},
  'simulator/program/sharding': {'tests': simulator},
  'simulator/kernels': {'tests': simulator},
  'simulator/kernels/elementwise': {'tests': simulator, 'labels': 'kernels'},
  'simulator/kernels/indexing': {'tests': simulator, 'labels': 'kernels'},
  'simulator/kernels/matrix': {'tests': simulator, 'labels': 'kernels'},
  'simulator/plan': {'tests': simulator},
  'simulator/device': {'tests': simulator, 'labels': 'threaded'},
}

support = static_library(
  'support',
  files(run_command('sh', '-c', 'ls support/*.c | grep -v sanitizers; true', check: true).stdout().split()),
  dependencies: [simulator, criterion],
  kwargs: internal,
)

mock_plugin = shared_module(
  'mock_plugin',
  'driver/pjrt/host/mock/plugin.c',
  include_directories: root,
  build_by_default: false,
)
plain_library = shared_module(
  'plain_library',
  'driver/pjrt/host/mock/plain.c',
  build_by_default: false,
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
      sources + suite.get('shares', []) + files('support/sanitizers.c'),
      link_with: support,
      dependencies: [suite['tests'], criterion, jansson],
      build_by_default: false,
    ),
    depends: [tpurr, libtpurr, libtpurr_preload, mock_plugin, plain_library],
    env: {
      'TPURR': tpurr.full_path(),
      'TPURR_LIBRARY': libtpurr.full_path(),
      'TPURR_MOCK_PLUGIN': mock_plugin.full_path(),
      'TPURR_PLAIN_LIBRARY': plain_library.full_path(),
      'TPURR_PRELOAD': libtpurr_preload.full_path(),
      'TPURR_SOURCE': meson.project_source_root(),
    },
    suite: suite.get('labels', []),
    timeout: 300,
  )
endforeach
