subdir('program')
subdir('kernels')

simulator = declare_dependency(
  link_with: static_library(
    'simulator',
    files(
      'plan/control.c',
      'plan/frame.c',
      'plan/fuse.c',
      'plan/lifetime.c',
      'plan/lower.c',
      'plan/manual.c',
      'plan/place.c',
      'plan/plan.c',
      'plan/run.c',
      'plan/step.c',
      'plan/view.c',
      'device/executable.c',
      'device/execution.c',
      'device/hbm.c',
      'device/memory.c',
      'device/padding.c',
      'device/simulator.c',
      'device/spread.c',
      'device/topology.c',
      'device/transfer.c',
    ),
    dependencies: kernels,
    kwargs: internal,
  ),
  dependencies: kernels,
)
