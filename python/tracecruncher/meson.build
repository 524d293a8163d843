python.extension_module('ftracepy',
  files(
    'ext/catalog.c',
    'ext/child.c',
    'ext/events.c',
    'ext/field.c',
    'ext/formats.c',
    'ext/instance.c',
    'ext/kprobes.c',
    'ext/module.c',
    'ext/reader.c',
    'ext/run.c',
    'ext/settings.c',
    'ext/tep.c',
    'ext/tracing.c',
  ),
  dependencies: extension_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: python_install_dir / 'tracecruncher',
)

# The copies make the build folder a package that can be imported.
foreach file : ['__init__.py', 'ft_utils.py', 'ftracepy.pyi', 'py.typed']
  fs.copyfile(file)
  install_data(file, install_dir: python_install_dir / 'tracecruncher')
endforeach
