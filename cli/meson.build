# The machinery of the command line, which a unit test drives with commands of its own.
cli_framework = files('command.c', 'help.c', 'options.c')

cli_sources = cli_framework + files(
  'list.c',
  'complete.c',
  'main.c',
  'output.c',
  'tracing.c',
  'manual.c',
  'report.c',
  'status.c',
  'trace.c',
  'columns.c',
  'doctor.c',
  'syscalls.c',
  'call_options.c',
  'session.c',
  'session_create.c',
  'session_events.c',
)
