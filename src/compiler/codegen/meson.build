sources += files(
  'allocate.c',
  'emit.c',
  'event.c',
  'expression.c',
  'hit.c',
  'ir.c',
  'listing.c',
  'loops.c',
  'maps.c',
  'program.c',
  'returns.c',
  'statement.c',
)
