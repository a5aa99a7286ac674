suites += {
  'api': {
    'tests': api,
    'labels': 'threaded',
    'sources': files('client.c', 'event_test.c', 'limits_test.c', 'share_test.c', 'tpurr_test.c'),
  },
}
subdir('suite')
