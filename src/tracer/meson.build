sources += files(
  'binder.c',
  'child.c',
  'copy_guard.c',
  'feedback.c',
  'file_watch.c',
  'origin.c',
  'rings.c',
  'scope_check.c',
  'sleepers.c',
  'stacks.c',
  'tracer.c',
  'watch.c',
)
