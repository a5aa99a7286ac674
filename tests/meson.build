criterion = dependency('criterion')

# One Criterion program for each source folder. `threaded` ones also run under ThreadSanitizer,
# and `kernels` on each instruction set.
suites = {
  'base': {
    'tests': base,
    'labels': 'threaded',
    'sources': files('base/arena_test.c', 'base/pool_test.c', 'base/status_test.c'),
  },
  'driver': {
    'tests': driver,
    'labels': 'threaded',
    'sources': files(
      'driver/id_set_test.c',
      'driver/scheduler_test.c',
      'driver/shape_test.c',
      'driver/sharding_test.c',
      'driver/uri_test.c',
    ),
  },
  'driver_grpc': {
    'tests': api,
    'labels': 'threaded',
    'sources': files(
      'driver/grpc/client_test.c',
      'driver/grpc/puppet.c',
      'driver/grpc/server_test.c',
    ),
  },
  'driver_pjrt': {
    'tests': api,
    'labels': 'threaded',
    'sources': files(
      'driver/pjrt/abi_test.c',
      'driver/pjrt/buffer_test.c',
      'driver/pjrt/callback_test.c',
      'driver/pjrt/client_test.c',
      'driver/pjrt/door_test.c',
      'driver/pjrt/executable_test.c',
      'driver/pjrt/host.c',
      'driver/pjrt/programs.c',
      'driver/pjrt/table_test.c',
    ),
  },
  'driver_pjrt_host': {
    'tests': api,
    'labels': 'threaded',
    'sources': files(
      'driver/pjrt/host/device_test.c',
      'driver/pjrt/host/entries_test.c',
      'driver/pjrt/host/fixture.c',
      'driver/pjrt/host/loading_test.c',
      'driver/pjrt/host.c',
      'driver/pjrt/programs.c',
    ),
  },
  'recorder': {
    'tests': api,
    'labels': 'threaded',
    'sources': files(
      'recorder/capture_test.c',
      'recorder/damage_test.c',
      'recorder/encoder_test.c',
      'recorder/excerpt_test.c',
      'recorder/file_test.c',
      'recorder/limits_test.c',
      'recorder/pace_test.c',
      'recorder/queue_test.c',
      'recorder/rebuild_test.c',
      'recorder/shim_test.c',
      'recorder/training.c',
    ),
  },
  'recorder_tap': {
    'tests': [api, tap],
    'labels': 'threaded',
    'sources': files(
      'recorder/tap/buffer_table_test.c',
      'recorder/tap/buffer_test.c',
      'recorder/tap/launch_test.c',
      'recorder/tap/ports_test.c',
      'recorder/tap/tapped.c',
      'driver/pjrt/host.c',
      'driver/pjrt/programs.c',
    ),
  },
  'replay': {
    'tests': api,
    'labels': 'threaded',
    'sources': files(
      'replay/comparison_test.c',
      'replay/engine_test.c',
      'replay/made_up_test.c',
      'replay/noise.c',
      'replay/replayer_test.c',
      'replay/service_time_test.c',
      'replay/statistics_test.c',
      'replay/summary_test.c',
      'replay/tiler.c',
      'replay/tolerance_test.c',
      'replay/variables_test.c',
      'replay/verbs_test.c',
    ),
  },
  'replay_report': {
    'tests': report,
    'sources': files(
      'replay/report/comparison_test.c',
      'replay/report/text_test.c',
      'replay/report/timeline_test.c',
      'replay/report/written.c',
    ),
  },
  'api': {
    'tests': api,
    'labels': 'threaded',
    'sources': files('api/tpurr_test.c'),
  },
  'simulator_program': {
    'tests': simulator,
    'sources': files(
      'simulator/program/check_array_test.c',
      'simulator/program/check_matrix_test.c',
      'simulator/program/check_region_test.c',
      'simulator/program/cost_test.c',
      'simulator/program/fingerprint_test.c',
      'simulator/program/hlo_mutation_test.c',
      'simulator/program/hlo_test.c',
      'simulator/program/modules.c',
      'simulator/program/notation.c',
      'simulator/program/promote_test.c',
    ),
  },
  'simulator_program_mlir': {
    'tests': simulator,
    'sources': files(
      'simulator/program/mlir/artifact.c',
      'simulator/program/mlir/cursor_test.c',
      'simulator/program/mlir/damage_test.c',
      'simulator/program/mlir/reader_test.c',
    ),
  },
  'simulator_program_sharding': {
    'tests': simulator,
    'sources': files(
      'simulator/program/sharding/gspmd_test.c',
      'simulator/program/sharding/propagate_test.c',
      'simulator/program/sharding/spelling.c',
    ),
  },
  'simulator_kernels': {
    'tests': simulator,
    'sources': files('simulator/kernels/collective_test.c'),
  },
  'simulator_kernels_elementwise': {
    'tests': simulator,
    'labels': 'kernels',
    'sources': files(
      'simulator/kernels/elementwise/apply.c',
      'simulator/kernels/elementwise/conversion_test.c',
      'simulator/kernels/elementwise/float_test.c',
      'simulator/kernels/elementwise/formula_test.c',
      'simulator/kernels/elementwise/fusion_test.c',
      'simulator/kernels/elementwise/integer_test.c',
    ),
  },
  'simulator_kernels_indexing': {
    'tests': simulator,
    'labels': 'kernels',
    'sources': files(
      'simulator/kernels/indexing/arrays.c',
      'simulator/kernels/indexing/blocks_test.c',
      'simulator/kernels/indexing/gather_scatter_test.c',
      'simulator/kernels/indexing/random_test.c',
      'simulator/kernels/indexing/sort_test.c',
      'simulator/kernels/indexing/window_test.c',
    ),
  },
  'simulator_kernels_matrix': {
    'tests': simulator,
    'labels': 'kernels',
    'sources': files(
      'simulator/kernels/matrix/arrays.c',
      'simulator/kernels/matrix/convolution_test.c',
      'simulator/kernels/matrix/dot_test.c',
      'simulator/kernels/matrix/fft_test.c',
      'simulator/kernels/matrix/linear_algebra_test.c',
    ),
  },
  'simulator_plan': {
    'tests': simulator,
    'sources': files('simulator/plan/manual_test.c', 'simulator/plan/plan_test.c'),
  },
  'simulator_device': {
    'tests': simulator,
    'labels': 'threaded',
    'sources': files(
      'simulator/device/memory_test.c',
      'simulator/device/padding_test.c',
      'simulator/device/topology_test.c',
    ),
  },
}

support = static_library(
  'support',
  files(
    'support/assertions.c',
    'support/builder.c',
    'support/session.c',
    'support/toy.c',
    'support/traces.c',
  ),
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

foreach name, suite : suites
  test(
    name,
    executable(
      name,
      suite['sources'] + files('support/sanitizers.c'),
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
