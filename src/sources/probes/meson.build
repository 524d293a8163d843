sources += files(
  'attach.c',
  'callers.c',
  'calls.c',
  'probes.c',
  'returns.c',
  'source.c',
  'table.c',
)
