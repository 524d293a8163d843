sources += files(
  'call_source.c',
  'deadline.c',
  'output.c',
  'probe_list.c',
  'profile_source.c',
  'run.c',
  'script_source.c',
  'services.c',
  'thread_source.c',
  'tree_source.c',
  'why_source.c',
)
