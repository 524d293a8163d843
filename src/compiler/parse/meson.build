sources += files(
  'expression.c',
  'lexer.c',
  'lttng_filter.c',
  'operator.c',
  'probe.c',
  'probe_file.c',
  'target.c',
  'type_name.c',
)
