suites += {
  'replay_report': {
    'tests': report,
    'sources': files('comparison_test.c', 'text_test.c', 'timeline_test.c'),
  },
}
