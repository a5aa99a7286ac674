sqlite = dependency('sqlite3')
recorder_dependencies = [driver, sqlite, dependency('liblz4')]
recorder = declare_dependency(
  link_with: static_library(
    'recorder',
    files(
      'batch.c',
      'capture.c',
      'check.c',
      'chunk.c',
      'columns.c',
      'contents.c',
      'database.c',
      'encoder.c',
      'excerpt.c',
      'folder.c',
      'format.c',
      'handles.c',
      'intake.c',
      'joiner.c',
      'live.c',
      'notes.c',
      'pace.c',
      'prelude.c',
      'process.c',
      'queue.c',
      'reader.c',
      'rebuild.c',
      'record.c',
      'ring.c',
      'router.c',
      'shim.c',
      'signals.c',
      'store.c',
      'trigger.c',
      'writer.c',
    ),
    dependencies: recorder_dependencies,
    kwargs: internal,
  ),
  dependencies: recorder_dependencies,
)

subdir('tap')
