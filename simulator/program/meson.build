program_sources = files('ir.c', 'op_name.c')
subdir('mlir')

program = declare_dependency(
  link_with: static_library('program', program_sources, dependencies: driver, kwargs: internal),
  dependencies: driver,
)
