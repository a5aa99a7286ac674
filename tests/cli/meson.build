# The verbs that need no client. tests/commands has those that do.
suites += {
  'cli': {
    'tests': api,
    'labels': 'threaded',
    'sources': files('verbs_test.c'),
  },
}
