sources += files(
  'attach.c',
  'closer.c',
  'features.c',
  'iterator.c',
  'kernel.c',
  'linker.c',
  'loader.c',
  'maps.c',
  'offsets.c',
  'program.c',
  'specialise.c',
  'trap_cost.c',
)
