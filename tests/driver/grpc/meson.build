suites += {
  'driver_grpc': {
    'tests': api,
    'labels': 'threaded',
    'sources': files('client_test.c', 'puppet.c', 'quota_test.c', 'server_test.c'),
  },
}
