driver = declare_dependency(
  link_with: static_library(
    'driver',
    files(run_command('sh', '-c', 'ls *.c scheduler/*.c 2>/dev/null; true', check: true).stdout().split()),
    dependencies: proto,
    kwargs: internal,
  ),
  dependencies: proto,
)

subdir('grpc')
subdir('pjrt')
