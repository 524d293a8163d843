sources += files(
  'profiler.c',
  'waits.c',
)
