# NAME is the cmocka program NAME.c. `meson test` builds and runs them.
unit_tests = [
]

cmocka = dependency('cmocka', required: false, disabler: true)
foreach name : unit_tests
  test(name,
    executable(name, name + '.c', dependencies: [sonde_dep, cmocka], build_by_default: false),
    timeout: 300,
  )
endforeach
