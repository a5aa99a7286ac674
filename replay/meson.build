replay_dependencies = [recorder, simulator]
replay = declare_dependency(
  link_with: static_library(
    'replay',
    files(
      'comparison.c',
      'flights.c',
      'replayer.c',
      'service_time.c',
      'summary.c',
      'tolerance.c',
      'verdicts.c',
      'verifier.c',
    ),
    dependencies: replay_dependencies,
    kwargs: internal,
  ),
  dependencies: replay_dependencies,
)
