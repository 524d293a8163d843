sources += files(
  'tracepoint.c',
  'kernel_sites.c',
  'kernel_function.c',
  'kernel.c',
  'finder.c',
  'convention.c',
  'variable.c',
)
