sources += files(
  'constants.c',
  'kernel_constants.c',
  'kernel_fs.c',
  'libc.c',
  'libc_declarations.c',
  'names_control.c',
  'names_files.c',
  'names_net.c',
  'names_process.c',
  'names_tasks.c',
  'renames.c',
  'tracefs_ledger.c',
)
