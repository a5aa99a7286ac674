suites += {
  'replay_engine': {
    'tests': replay,
    'labels': 'threaded',
    'sources': files('engine_test.c', 'holdups_test.c', 'made_up_test.c', 'tiler.c'),
  },
}
