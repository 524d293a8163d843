sources += files(
  'assemble.c',
  'overhead.c',
  'plan.c',
  'pointers.c',
  'source.c',
)
