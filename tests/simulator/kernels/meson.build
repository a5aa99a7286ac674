suites += {
  'simulator_kernels': {
    'tests': simulator,
    'sources': files('collective_test.c', 'finite_check_test.c'),
  },
}
