suites += {
  'driver': {
    'tests': driver,
    'labels': 'threaded',
    'sources': files(
      'element_type_test.c',
      'id_set_test.c',
      'scheduler/counter.c',
      'scheduler/scheduler_test.c',
      'scheduler/sharing_test.c',
      'scheduler/watchdog_test.c',
      'shape_test.c',
      'sharding_test.c',
      'strided_test.c',
      'uri_test.c',
    ),
  },
}

subdir('job')
