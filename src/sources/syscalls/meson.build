sources += files(
  'counts.c',
  'plans.c',
  'raw.c',
  'sleeper.c',
  'survey.c',
  'syscalls.c',
)
