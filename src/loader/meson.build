sources += files(
  'attach.c',
  'cast.c',
  'closer.c',
  'kernel.c',
  'linker.c',
  'maps.c',
  'path_offsets.c',
  'program.c',
  'specialise.c',
)
