sources += files(
  'arena.c',
  'buffer.c',
  'cgroup.c',
  'clock.c',
  'error.c',
  'file.c',
  'map.c',
  'memory.c',
  'suggest.c',
  'private.c',
  'process.c',
)
