sleef = dependency('sleef')

foreach name, arguments : instruction_sets
  kernel_libraries += static_library(
    name + '_loops',
    'common_loops.c',
    c_args: loop_arguments + arguments + ['-DTABLE=@0@_loops'.format(name)],
    dependencies: [program, sleef],
    kwargs: internal,
  )
  kernel_libraries += static_library(
    name + '_links',
    'links.c',
    c_args: loop_arguments + arguments + ['-DTABLE=@0@_links'.format(name)],
    dependencies: program,
    kwargs: internal,
  )
endforeach

kernel_libraries += static_library(
  'portable_loops',
  files('complex_math.c', 'conversion.c', 'rare_loops.c', 'reducer.c'),
  c_args: loop_arguments,
  dependencies: program,
  kwargs: internal,
)

kernel_sources += files(
  'band.c',
  'chain.c',
  'chain_compile.c',
  'formula.c',
  'fusion.c',
  'loops.c',
  'reduction.c',
  'repeat.c',
  'rewrite.c',
  'schedule.c',
  'sequence.c',
  'sweep.c',
  'term.c',
  'translate_op.c',
  'translate_region.c',
)
kernel_dependencies += [libm, sleef]
