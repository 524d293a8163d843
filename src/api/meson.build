# The Python package links this too.
api_library = static_library('sonde-api',
  files(
    'commands.c',
    'error.c',
    'event.c',
    'handle.c',
    'keeper.c',
    'open.c',
    'options.c',
    'reports.c',
  ),
  dependencies: sonde_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

if get_option('library')
  libsonde = shared_library('sonde',
    link_whole: api_library,
    dependencies: sonde_dep,
    # The thread that reaps a command may outlive dlclose().
    link_args: [
      '-Wl,-z,nodelete',
      '-Wl,--version-script=' + meson.current_source_dir() / 'sonde.map',
    ],
    link_depends: 'sonde.map',
    version: meson.project_version(),
    soversion: 0,
    install: true,
  )
  install_headers('../../include/sonde.h')
  # By name, so that what the library links does not become a requirement of its users.
  import('pkgconfig').generate(
    name: 'sonde',
    description: 'Trace a running Linux system, or read a recording',
    libraries: ['-L${libdir}', '-lsonde'],
  )
endif
