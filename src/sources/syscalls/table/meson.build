sources += files(
  'layouts.c',
  'lookup.c',
  'plan.c',
  'rows.c',
  'rows_i386.c',
  'variants.c',
)
