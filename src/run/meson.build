sources += files(
  'call_source.c',
  'deadline.c',
  'flight.c',
  'output.c',
  'probe_list.c',
  'profile_source.c',
  'rate_policy.c',
  'run.c',
  'script_source.c',
  'services.c',
  'thread_source.c',
  'tool.c',
  'tree_source.c',
  'why_source.c',
)

subdir('tools')
