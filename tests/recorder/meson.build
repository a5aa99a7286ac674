suites += {
  'recorder': {
    'tests': api,
    'labels': 'threaded',
    'sources': files(
      'capture_test.c',
      'damage_test.c',
      'encoder_test.c',
      'excerpt_test.c',
      'file_test.c',
      'limits_test.c',
      'pace_test.c',
      'payloads_test.c',
      'queue_test.c',
      'rebuild_test.c',
      'salvage_test.c',
      'shim_test.c',
      'training.c',
    ),
  },
}
