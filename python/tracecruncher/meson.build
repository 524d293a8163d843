python.extension_module('_tracefs',
  files(
    'ext/catalog.c',
    'ext/child.c',
    'ext/dynamic.c',
    'ext/events.c',
    'ext/field.c',
    'ext/formats.c',
    'ext/instance.c',
    'ext/kprobes.c',
    'ext/module.c',
    'ext/printer.c',
    'ext/programs.c',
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
foreach file : [
  '__init__.py',
  '_events.py',
  '_instances.py',
  '_tracefs.pyi',
  '_triggers.py',
  '_user_trace.py',
  'ft_utils.py',
  'ftracepy.py',
  'py.typed',
]
  fs.copyfile(file)
  install_data(file, install_dir: python_install_dir / 'tracecruncher')
endforeach
