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
      'database.c',
      'folder.c',
      'format.c',
      'handles.c',
      'joiner.c',
      'queue.c',
      'reader.c',
      'rebuild.c',
      'shim.c',
      'store.c',
      'writer.c',
    ),
    dependencies: recorder_dependencies,
    kwargs: internal,
  ),
  dependencies: recorder_dependencies,
)
