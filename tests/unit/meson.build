# NAME is the cmocka program NAME.c. `meson test` builds and runs them.
unit_tests = [
  'rings',
  'kernel_types',
  'options',
  'protocol',
  'handover',
  'sinks',
  'calls',
  'values',
  'recording',
]

more_sources = {'options': cli_framework}

cmocka = dependency('cmocka')
foreach name : unit_tests
  test(name,
    executable(name, name + '.c', more_sources.get(name, []),
      dependencies: [sonde_dep, cmocka],
      build_by_default: false,
    ),
    timeout: 300,
  )
endforeach
