foreach name, arguments : instruction_sets
  kernel_libraries += static_library(
    name + '_indexing_loops',
    'loops.c',
    c_args: loop_arguments + arguments + [vectorize, '-DLOOPS=indexing_loops_' + name],
    dependencies: program,
    kwargs: internal,
  )
endforeach

kernel_libraries += static_library(
  'indexing',
  files(
    'bitcast.c',
    'blocks.c',
    'combiner.c',
    'comparator.c',
    'cumulative.c',
    'gather.c',
    'instruction_sets.c',
    'keys.c',
    'merge.c',
    'offsets.c',
    'order.c',
    'padded_window.c',
    'reduce_window.c',
    'runs.c',
    'scatter.c',
    'select_and_scatter.c',
    'sort.c',
    'taps.c',
    'updater.c',
  ),
  c_args: vectorize,
  dependencies: program,
  kwargs: internal,
)
