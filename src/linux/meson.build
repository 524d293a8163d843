sources += files(
  'renames.c',
  'kernel_fs.c',
  'constants.c',
  'names_files.c',
  'names_net.c',
  'names_process.c',
)
