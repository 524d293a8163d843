sources += files(
  'channel.c',
  'client.c',
  'handover.c',
  'location.c',
  'protocol.c',
  'registry.c',
  'rule.c',
  'run.c',
  'server.c',
  'session.c',
  'tracking.c',
)
