sources += files(
  'btf_peek.c',
  'type.c',
)
