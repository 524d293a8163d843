sources += files(
  'children.c',
  'deadlocks.c',
  'files.c',
  'frozen.c',
  'futexes.c',
  'look.c',
  'namespaces.c',
  'threads.c',
  'waits.c',
)
