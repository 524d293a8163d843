sources += files(
  'clocks.c',
  'profiler.c',
  'waits.c',
)
