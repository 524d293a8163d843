sources += files(
  'constants.c',
  'names_files.c',
  'names_net.c',
  'names_process.c',
)
