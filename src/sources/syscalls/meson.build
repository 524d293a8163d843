sources += files(
  'counts.c',
  'decoder.c',
  'plans.c',
  'raw.c',
  'signals.c',
  'sleeper.c',
  'socket_name.c',
  'survey.c',
  'syscalls.c',
)
