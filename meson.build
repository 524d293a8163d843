project('sonde', 'c',
  version: '0.2.0',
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
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

includes = include_directories('src', 'include')
is_static = get_option('static')
linkage = {'include_type': 'system', 'static': is_static}
capstone = dependency('capstone', kwargs: linkage)
if is_static
  add_project_arguments('-DSONDE_STATIC', language: 'c')
else
  capstone = capstone.partial_dependency(compile_args: true) # src/symbols/disassembler.c loads it
endif
libraries = [
  dependency('zlib', kwargs: linkage),
  dependency('libbpf', kwargs: linkage),
  dependency('libelf', kwargs: linkage),
  dependency('libdw', kwargs: linkage),
  dependency('libtracefs', kwargs: linkage),
  dependency('libtraceevent', kwargs: linkage),
  capstone,
  dependency('expat', kwargs: linkage),
  dependency('jansson', kwargs: linkage),
  dependency('liblzma', kwargs: linkage),
  dependency('libzstd', kwargs: linkage),
  dependency('threads'),
  cc.find_library('iberty', static: true),
  cc.find_library('m'),
]

# Each folder adds its files to one internal library. It may include only from those before it.
sources = []
foreach stage : [
  'base',
  'arch',
  'bpf',
  'types',
  'event',
  'linux',
  'sources/syscalls/table',
  'symbols',
  'dwarf',
  'sites',
  'compiler/parse',
  'compiler/check',
  'compiler/codegen',
  'compiler/eval',
  'loader',
  'tracer',
  'output',
  'recording',
  'stages',
  'sources/syscalls',
  'sources/probes',
  'sources/profile',
  'sources/threads',
  'sources/tree',
  'sources/why',
  'run',
  'session',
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
  include_directories: 'cli',
  dependencies: sonde_dep,
  gnu_symbol_visibility: 'hidden',
  link_args: is_static ? ['-static'] : [],
  install: true,
)

if get_option('manual')
  subdir('cli/completion')
endif
if get_option('manual') and meson.can_run_host_binaries()
  custom_target(
    output: 'man1',
    command: [sonde, 'manual', '@OUTPUT@'],
    install: true,
    install_dir: get_option('mandir'),
  )
endif

if not is_static
  subdir('src/api')
endif
if get_option('python') != 'none' and not is_static
  subdir('python')
endif
if get_option('tests') and not is_static and meson.can_run_host_binaries()
  subdir('tests/unit')
  subdir('tests/tracer')
  subdir('tests/fuzz')
endif
