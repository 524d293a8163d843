sources += files(
  'call.c',
  'format.c',
  'loss.c',
  'schema.c',
  'sink.c',
  'value.c',
)
