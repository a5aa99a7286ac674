suites += {
  'replay': {
    'tests': api,
    'labels': 'threaded',
    'sources': files(
      'comparison_test.c',
      'divergence_test.c',
      'flags_test.c',
      'noise.c',
      'replayer_test.c',
      'service_time_test.c',
      'statistics_test.c',
      'summary_test.c',
      'tolerance_test.c',
      'variables_test.c',
    ),
  },
}
