# NAME.bpf.c is compiled to BPF and embedded in the library as NAME_bpf_image (see image.h).
bpf_programs = [
  'bpf/copy_guard',
  'bpf/follow',
  'bpf/probe_callers',
  'bpf/probe_calls',
  'bpf/probe_events',
  'bpf/probe_maps',
  'bpf/probe_placement',
  'bpf/probe_returns',
  'bpf/probe_stacks',
  'bpf/probe_strings',
  'bpf/probe_tree',
  'bpf/probe_values',
  'bpf/sleepers',
  'sources/profile/profile',
  'sources/syscalls/bpf/syscall',
  'sources/syscalls/bpf/syscall_counts',
  'sources/syscalls/bpf/syscall_extras',
  'sources/syscalls/bpf/syscall_files',
  'sources/syscalls/bpf/syscall_lists',
  'sources/syscalls/bpf/syscall_paths',
  'sources/syscalls/bpf/syscall_regions',
  'sources/syscalls/bpf/syscall_rings',
  'sources/syscalls/bpf/syscall_stubs',
  'sources/syscalls/bpf/syscall_survey',
  'sources/syscalls/bpf/syscall_tasks',
  'sources/syscalls/bpf/syscall_values',
  'sources/why/why',
  'sources/threads/descriptors',
]

bpf_compile = [
  find_program('clang'), '-target', 'bpf', '-mcpu=v3', '-O2', '-std=gnu17',
  '-Wall', '-Wextra', '-Werror',
  '-D__TARGET_ARCH_' + {'x86_64': 'x86', 'aarch64': 'arm64'}[host_machine.cpu_family()],
  '-I', meson.project_source_root() / 'src',
]
# <linux/types.h> needs <asm/types.h>, which lies where only the native compiler looks.
multiarch = run_command(cc.cmd_array(), '-dumpmachine', check: true).stdout().strip()
sysroot = meson.get_external_property('sys_root', '/')
bpf_compile += ['--sysroot', sysroot]
foreach folder : ['usr/include' / multiarch, 'usr' / multiarch / 'include']
  bpf_compile += ['-idirafter', sysroot / folder]
endforeach

embed = find_program('embed.sh')
foreach path : bpf_programs
  name = path.split('/')[-1]
  object = custom_target(
    input: '..' / path + '.bpf.c',
    output: name + '.bpf.o',
    depfile: name + '.bpf.d',
    command: [bpf_compile, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
  sources += custom_target(
    input: object,
    output: name + '.image.c',
    command: [embed, name.underscorify() + '_bpf_image', '@INPUT@'],
    capture: true,
  )
endforeach
