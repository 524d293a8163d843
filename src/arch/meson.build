arch_files = {'x86_64': 'x86_64.c', 'aarch64': 'arm64.c'}
if host_machine.cpu_family() not in arch_files
  error('sonde runs on x86-64 and arm64 only')
endif

sources += files(
  arch_files[host_machine.cpu_family()],
)
