sources += files(
  'variable.c',
)
