sources += files(
  'format.c',
  'loss.c',
  'schema.c',
  'sink.c',
  'value.c',
)
