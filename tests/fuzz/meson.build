# NAME.c is a fuzz target, and inputs/NAME/ holds its seeds and whatever once broke it.
fuzz_targets = ['control', 'lttng_filter', 'probe', 'recording', 'usdt']

foreach name : fuzz_targets
  target = executable(name, name + '.c', get_option('fuzz') ? [] : 'replay.c',
    dependencies: sonde_dep,
    link_args: get_option('fuzz') ? ['-fsanitize=fuzzer'] : [],
    build_by_default: false,
  )
  test('fuzz_' + name, target, args: meson.current_source_dir() / 'inputs' / name, timeout: 300)
endforeach
