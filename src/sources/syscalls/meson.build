sources += files(
  'counts.c',
  'decoder.c',
  'plans.c',
  'raw.c',
  'signals.c',
  'sleeper.c',
  'sleeper_socket.c',
  'socket_name.c',
  'survey.c',
  'syscalls.c',
)
