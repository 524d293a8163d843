sources += files(
  'finder.c',
  'convention.c',
  'variable.c',
)
