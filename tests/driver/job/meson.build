suites += {
  'driver_job': {
    'tests': driver,
    'labels': 'threaded',
    'sources': files('member_test.c', 'span_test.c'),
  },
}
