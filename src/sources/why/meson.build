sources += files(
  'explain.c',
  'findings.c',
  'reach.c',
  'stage.c',
  'why.c',
)
