sources += files(
  'attach.c',
  'callers.c',
  'calls.c',
  'judge.c',
  'probes.c',
  'returns.c',
  'script.c',
  'script_facts.c',
  'script_maps.c',
  'script_stacks.c',
  'source.c',
  'table.c',
)
