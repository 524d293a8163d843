sources += files(
  'channel.c',
  'channel_run.c',
  'client.c',
  'handover.c',
  'location.c',
  'protocol.c',
  'registry.c',
  'rule.c',
  'server.c',
  'session.c',
  'tracking.c',
)
