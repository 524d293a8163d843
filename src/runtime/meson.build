sources += files(
  'ledger.c',
  'path_offsets.c',
)
