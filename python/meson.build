# By default the system's Python, not the first on PATH: only it sees Debian's packages.
python_names = get_option('python') == 'auto' ? [] : [get_option('python')]
python = import('python').find_installation(python_names, pure: false)
fs = import('fs')

# Under /usr/local, Meson 1.0 picks a folder that Debian's Python does not search.
python_install_dir = python.get_install_dir()
if get_option('prefix') == '/usr/local' and get_option('python') != 'auto'
  python_install_dir = run_command(python, '-c',
    'import sysconfig; print(sysconfig.get_path("platlib"))', check: true).stdout().strip()
endif

extension_dep = declare_dependency(
  include_directories: '.',
  dependencies: [sonde_dep, python.dependency(include_type: 'system')],
)

subdir('sonde')
subdir('tracecruncher')
