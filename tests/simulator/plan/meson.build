suites += {
  'simulator_plan': {
    'tests': simulator,
    'sources': files(
      'differential_test.c',
      'evaluate.c',
      'manual_test.c',
      'plan_test.c',
      'recycler_test.c',
      'rewrite_test.c',
    ),
  },
}
