sources += files(
  'attach.c',
  'calls.c',
  'probes.c',
  'returns.c',
  'source.c',
  'table.c',
)
