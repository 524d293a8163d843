sources += files(
  'aggregate.c',
  'call_join.c',
  'call_patch.c',
  'call_select.c',
  'call_summary.c',
  'call_unknown.c',
  'chain.c',
  'filter.c',
  'rows.c',
  'select.c',
  'tally.c',
)
