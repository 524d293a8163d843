sources += files(
  'tracefs_format.c',
  'btf.c',
  'btf_peek.c',
  'type.c',
)
