subdir('program')
subdir('kernels')

simulator = declare_dependency(
  link_with: static_library(
    'simulator',
    files(run_command('sh', '-c', 'ls plan/*.c device/*.c 2>/dev/null; true', check: true).stdout().split()),
    dependencies: kernels,
    kwargs: internal,
  ),
  dependencies: kernels,
)
