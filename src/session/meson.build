sources += files(
  'channel.c',
  'client.c',
  'location.c',
  'protocol.c',
  'registry.c',
  'rule.c',
  'run.c',
  'server.c',
  'session.c',
  'shifts.c',
  'tracking.c',
)
