sources += files(
  'call_source.c',
  'deadline.c',
  'output.c',
  'probe_list.c',
  'run.c',
  'services.c',
)
