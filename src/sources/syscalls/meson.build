sources += files(
  'counts.c',
  'decoder.c',
  'plans.c',
  'raw.c',
  'sleeper.c',
  'survey.c',
  'syscalls.c',
)
