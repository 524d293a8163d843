project('sonde', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DSONDE_VERSION="@0@"'.format(meson.project_version()),
  '-ffunction-sections',
  '-fdata-sections',
  language: 'c',
)
add_project_link_arguments('-Wl,--gc-sections', '-Wl,--as-needed', language: 'c')

includes = include_directories('src', 'include')
libraries = [
  dependency('libbpf', include_type: 'system'),
  dependency('libelf', include_type: 'system'),
  dependency('libdw', include_type: 'system'),
  dependency('libtracefs', include_type: 'system'),
  dependency('libtraceevent', include_type: 'system'),
  dependency('capstone', include_type: 'system'),
  dependency('jansson', include_type: 'system'),
  dependency('liblzma', include_type: 'system'),
  dependency('threads'),
  cc.find_library('iberty', static: true),
  cc.find_library('m'),
]

# Each stage of the pipeline adds its files to one internal library.
sources = []
foreach stage : [
  'base', 'arch', 'types', 'symbols', 'event', 'linux', 'lang', 'resolve', 'codegen', 'eval',
  'bpf', 'runtime', 'calls', 'sinks', 'recording', 'session',
]
  subdir('src' / stage)
endforeach

internal_library = static_library('sonde-internal', sources,
  include_directories: includes,
  dependencies: libraries,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
sonde_dep = declare_dependency(
  link_with: internal_library,
  include_directories: includes,
  dependencies: libraries,
)

subdir('cli')
sonde = executable('sonde', cli_sources,
  dependencies: sonde_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
)

subdir('src/api')
subdir('python')
subdir('tests/unit')
