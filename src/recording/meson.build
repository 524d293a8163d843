sources += files(
  'lttng.c',
)
