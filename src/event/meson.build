sources += files(
  'call.c',
  'format.c',
  'frame.c',
  'loss.c',
  'schema.c',
  'sink.c',
  'value.c',
)
