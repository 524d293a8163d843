sources += files(
  'evaluate.c',
  'filter_stage.c',
  'record_site.c',
)
