sources += files(
  'call.c',
  'format.c',
  'frame.c',
  'histogram.c',
  'loss.c',
  'schema.c',
  'sink.c',
  'value.c',
)
