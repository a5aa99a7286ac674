program_sources = files('custom_call.c', 'expand.c', 'ir.c', 'op_name.c', 'program.c')
subdir('mlir')

program = declare_dependency(
  link_with: static_library('program', program_sources, dependencies: [driver, jansson, xxhash], kwargs: internal),
  dependencies: driver,
)
