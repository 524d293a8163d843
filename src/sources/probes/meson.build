sources += files(
  'attach.c',
  'callers.c',
  'calls.c',
  'judge.c',
  'probes.c',
  'returns.c',
  'source.c',
  'table.c',
)
