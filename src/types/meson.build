sources += files(
  'btf.c',
  'btf_peek.c',
  'container.c',
  'container_cpp.c',
  'container_go.c',
  'container_rust.c',
  'dwarf_index.c',
  'dwarf_package.c',
  'dwarf_types.c',
  'operator.c',
  'tracefs_format.c',
  'type.c',
)
