sources += files(
  'allocate.c',
  'emit.c',
  'event.c',
  'expression.c',
  'ir.c',
  'listing.c',
  'program.c',
  'returns.c',
)
