# The machinery of the command line, which a unit test drives with commands of its own.
cli_framework = files('command.c', 'help.c', 'options.c', 'pasted.c')

cli_sources = cli_framework + files(
  'call_options.c',
  'columns.c',
  'complete.c',
  'doctor.c',
  'group_signal.c',
  'list.c',
  'lists.c',
  'main.c',
  'manual.c',
  'output.c',
  'profile.c',
  'report.c',
  'run_options.c',
  'script.c',
  'script_list.c',
  'session.c',
  'session_create.c',
  'session_events.c',
  'spool.c',
  'status.c',
  'strace.c',
  'strace_hints.c',
  'strace_options.c',
  'strace_sets.c',
  'syscalls.c',
  'threads.c',
  'tool.c',
  'trace.c',
  'tracing.c',
  'tree.c',
  'why.c',
)

subdir('tools')
