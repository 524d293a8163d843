sources += files(
  'convention.c',
  'frame_lines.c',
  'inlined.c',
  'lines.c',
  'location.c',
  'machine.c',
  'names.c',
  'parameter.c',
  'passes.c',
  'scope.c',
  'variable.c',
)
