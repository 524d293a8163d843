sources += files(
  'expression.c',
  'lexer.c',
  'lttng_filter.c',
  'operator.c',
  'probe.c',
  'target.c',
  'type_name.c',
  'probe_file.c',
)
