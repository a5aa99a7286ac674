# GSL's pkg-config file would add a BLAS of its own, ahead of the simulator's.
gsl = cc.find_library('gsl', has_headers: 'gsl/gsl_cdf.h')
replay_dependencies = [recorder, simulator, gsl]
replay = declare_dependency(
  link_with: static_library(
    'replay',
    files(
      'catalog.c',
      'comparison.c',
      'cost_gate.c',
      'flights.c',
      'memory_meter.c',
      'pairing.c',
      'replayer.c',
      'series.c',
      'service_time.c',
      'statistics.c',
      'summary.c',
      'time_gate.c',
      'tolerance.c',
      'verdicts.c',
      'verifier.c',
    ),
    dependencies: replay_dependencies,
    kwargs: internal,
  ),
  dependencies: replay_dependencies,
)
