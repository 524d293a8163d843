sources += files(
  'convention.c',
  'inlined.c',
  'lines.c',
  'location.c',
  'machine.c',
  'names.c',
  'scope.c',
  'variable.c',
)
