sources += files(
  'blocked.c',
  'counts.c',
  'plans.c',
  'raw.c',
  'syscalls.c',
)
