sources += files(
  'action.c',
  'calls.c',
  'check.c',
  'column.c',
  'describe.c',
  'expr.c',
  'names.c',
  'objects.c',
  'pattern.c',
  'probe.c',
  'shapes.c',
  'types.c',
)
