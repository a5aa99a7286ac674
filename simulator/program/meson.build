program_sources = files(
  'check.c',
  'check_collective.c',
  'check_control.c',
  'check_elementwise.c',
  'check_expect.c',
  'check_indexing.c',
  'check_matrix.c',
  'check_movement.c',
  'check_reduction.c',
  'cost.c',
  'custom_call.c',
  'emit.c',
  'expand.c',
  'fingerprint.c',
  'hlo/attributes.c',
  'hlo/collective.c',
  'hlo/instruction.c',
  'hlo/literal.c',
  'hlo/nest.c',
  'hlo/reader.c',
  'ir.c',
  'op_name.c',
  'program.c',
  'promote.c',
  'region_order.c',
)
subdir('mlir')

program = declare_dependency(
  link_with: static_library(
    'program',
    program_sources,
    dependencies: [driver, jansson, xxhash],
    kwargs: internal,
  ),
  dependencies: driver,
)
