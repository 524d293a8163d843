sources += files(
  'call.c',
  'decode.c',
  'format.c',
  'frame.c',
  'histogram.c',
  'loss.c',
  'sample.c',
  'schema.c',
  'sink.c',
  'thread.c',
  'tree_call.c',
  'value.c',
)
