sources += files(
  'finder.c',
  'variable.c',
)
