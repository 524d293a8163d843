sources += files(
  'expression.c',
  'lexer.c',
  'lttng_filter.c',
  'probe.c',
  'probe_file.c',
  'script.c',
  'script_expression.c',
  'script_statement.c',
  'syntax.c',
  'target.c',
  'type_name.c',
)
