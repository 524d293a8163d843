sources += files(
  'join.c',
  'patch.c',
  'select.c',
  'summary.c',
  'unknown.c',
)
