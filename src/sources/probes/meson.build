sources += files(
  'attach.c',
  'callers.c',
  'calls.c',
  'judge.c',
  'probes.c',
  'returns.c',
  'script.c',
  'script_maps.c',
  'source.c',
  'table.c',
)
