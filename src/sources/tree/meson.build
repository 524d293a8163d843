sources += files(
  'assemble.c',
  'overhead.c',
  'plan.c',
  'source.c',
)
