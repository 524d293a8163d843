sources += files(
  'ledger.c',
)
