sources += files(
  'format.c',
  'schema.c',
  'sink.c',
  'value.c',
)
