criterion = dependency('criterion')

# One Criterion program for each source folder. `threaded` ones also run under ThreadSanitizer,
# and `kernels` on each instruction set. A program's tests share one `.timeout`: with several,
# Criterion 2.4 loses track of one, which LeakSanitizer reports.
suites = {}
subdir('api')
subdir('base')
subdir('cli')
subdir('driver')
subdir('driver/grpc')
subdir('driver/pjrt')
subdir('driver/pjrt/host')
subdir('recorder')
subdir('recorder/faults')
subdir('recorder/tap')
subdir('replay')
subdir('replay/answers')
subdir('replay/engine')
subdir('replay/job')
subdir('replay/report')
subdir('simulator/device')
subdir('simulator/kernels')
subdir('simulator/kernels/custom')
subdir('simulator/kernels/elementwise')
subdir('simulator/kernels/indexing')
subdir('simulator/kernels/matrix')
subdir('simulator/plan')
subdir('simulator/program')
subdir('simulator/program/mlir')
subdir('simulator/program/sharding')

support = static_library(
  'support',
  files(
    'support/assertions.c',
    'support/builder.c',
    'support/session.c',
    'support/toy.c',
    'support/traces.c',
    'support/written.c',
  ),
  dependencies: [simulator, criterion, jansson],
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

foreach name, suite : suites
  labels = [suite.get('labels', [])]
  # Optimising a test takes longer than running it, unless it has reference loops for kernels.
  options = labels.contains('kernels') ? [] : ['optimization=0']
  test(
    name,
    executable(
      name + '_test',
      suite['sources'] + files('support/sanitizers.c'),
      link_with: support,
      dependencies: [suite['tests'], criterion, jansson],
      link_args: suite.get('link_args', []),
      build_by_default: false,
      override_options: options,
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
    suite: labels,
    timeout: 300,
  )
endforeach
