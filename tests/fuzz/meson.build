# NAME.c is a fuzz target, and inputs/NAME/ holds its seeds and whatever once broke it.
small_machine = [
  'btf__new', 'btf__parse_raw', 'btf_types_load_module', 'kernel_sites', 'opendir',
  'tracefs_root_open', 'user_sites',
]
idle_tracer = [
  'dump_threads', 'probe_attach', 'syscalls_add', 'syscalls_narrow', 'tracer_free', 'tracer_gap', 'tracer_new',
  'tracer_options', 'tracer_poll', 'tracer_remove_source', 'tracer_start', 'tracer_stop',
  'tracer_track', 'tracer_track_all',
]
# For each target: its other sources, and the functions that they stand in for.
fuzz_targets = {
  'calls': [[], []],
  'control': [['small_machine.c', 'idle_tracer.c'], small_machine + idle_tracer],
  'lttng_filter': [['small_machine.c'], small_machine],
  'probe': [['small_machine.c'], small_machine],
  'recording': [[], []],
  'script': [['small_machine.c'], small_machine + ['file_read', 'glob64']],
  'usdt': [[], []],
}

specimen_library = custom_target(
  input: 'specimen.c',
  output: 'specimen.so',
  command: [cc.cmd_array(), '-g', '-O1', '-shared', '-fPIC', '@INPUT@', '-o', '@OUTPUT@'],
)
specimen_btf = custom_target(
  input: 'specimen.c',
  output: 'specimen.bpf.o',
  command: [bpf_compile, '-g', '-c', '@INPUT@', '-o', '@OUTPUT@'],
)

foreach name, extra : fuzz_targets
  link_args = get_option('fuzz') ? ['-fsanitize=fuzzer'] : []
  foreach function : extra[1]
    link_args += '-Wl,--wrap=' + function
  endforeach
  target = executable(name, name + '.c', extra[0], get_option('fuzz') ? [] : 'replay.c',
    dependencies: sonde_dep,
    c_args: [
      '-Wno-unused-parameter',
      '-DSPECIMEN_LIBRARY="@0@"'.format(specimen_library.full_path()),
      '-DSPECIMEN_BTF="@0@"'.format(specimen_btf.full_path()),
      '-DSPECIMEN_TRACEFS="@0@"'.format(meson.current_source_dir() / 'tracefs'),
    ],
    link_args: link_args,
    link_depends: [specimen_library, specimen_btf],
    build_by_default: false,
  )
  test('fuzz_' + name, target, args: meson.current_source_dir() / 'inputs' / name, timeout: 300)
endforeach
