suites += {
  'base': {
    'tests': base,
    'labels': 'threaded',
    'sources': files('arena_test.c', 'path_test.c', 'pool_test.c', 'spelling_test.c', 'status_test.c'),
  },
}
