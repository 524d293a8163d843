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
  'recording_damage',
  'x86_effects',
]

more_sources = {'options': cli_framework}
more_dependencies = {'x86_effects': dependency('capstone')}

cmocka = dependency('cmocka')
foreach name : unit_tests
  test(name,
    executable(name, name + '.c', more_sources.get(name, []),
      dependencies: [sonde_dep, cmocka, more_dependencies.get(name, [])],
      build_by_default: false,
    ),
    timeout: 300,
  )
endforeach
