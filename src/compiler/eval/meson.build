sources += files(
  'evaluate.c',
  'record_site.c',
)
