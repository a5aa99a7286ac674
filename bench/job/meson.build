benchmark(
  'job_info',
  executable(
    'job_info',
    files('info.c', '../../tests/replay/job/staged.c'),
    link_with: bench_support,
    dependencies: [recorder, jansson],
    build_by_default: false,
  ),
  args: tpurr,
  timeout: 600,
)
