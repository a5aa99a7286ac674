suites += {
  'replay_job': {
    'tests': report,
    'labels': 'threaded',
    'sources': files('diagnosis_test.c', 'folder_test.c', 'staged.c', 'staging.c', 'team_test.c'),
  },
}
