sources += files(
  'explain.c',
  'reach.c',
  'stage.c',
  'why.c',
)
