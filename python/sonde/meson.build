python.extension_module('_sonde',
  files(
    'ext/columns.c',
    'ext/event.c',
    'ext/events.c',
    'ext/keywords.c',
    'ext/module.c',
    'ext/values.c',
  ),
  link_with: api_library,
  # Its own copy of the library must not meet a libsonde in the same process.
  link_args: '-Wl,--exclude-libs,ALL',
  dependencies: extension_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: python_install_dir / 'sonde',
)

# The copies make the build folder a package that can be imported.
foreach file : [
  '__init__.py',
  '_frames.py',
  '_histogram.py',
  '_profile.py',
  '_result.py',
  '_script.py',
  '_sonde.pyi',
  '_table.py',
  '_threads.py',
  '_tree.py',
  'py.typed',
]
  fs.copyfile(file)
  install_data(file, install_dir: python_install_dir / 'sonde')
endforeach
