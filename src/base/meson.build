sources += files(
  'arena.c',
  'buffer.c',
  'cgroup.c',
  'clock.c',
  'error.c',
  'file.c',
  'map.c',
  'memory.c',
  'parallel.c',
  'private.c',
  'process.c',
  'suggest.c',
)
