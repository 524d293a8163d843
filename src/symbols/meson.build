sources += files(
  'kallsyms.c',
  'demangle.c',
  'elf_debug.c',
  'elf_file.c',
  'elf_symbols.c',
  'ifunc.c',
  'instructions.c',
  'library.c',
  'linker_cache.c',
  'usdt.c',
)
