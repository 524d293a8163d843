sources += files(
  'explain.c',
  'prototypes.c',
  'reach.c',
  'stage.c',
  'why.c',
)
