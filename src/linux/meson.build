sources += files(
  'constants.c',
  'kernel_fs.c',
  'names_files.c',
  'names_net.c',
  'names_process.c',
  'renames.c',
  'tracefs_ledger.c',
)
