# The scripts of `sonde tool`, in the order in which it lists them.
tool_scripts = files(
  'execsnoop.bt',
  'exitsnoop.bt',
  'killsnoop.bt',
  'oomkill.bt',
  'capable.bt',
  'syscount.bt',
  'runqlat.bt',
  'funclatency.bt',
  'opensnoop.bt',
  'statsnoop.bt',
  'filetop.bt',
  'biolatency.bt',
  'biosnoop.bt',
  'tcpconnect.bt',
  'tcpaccept.bt',
  'tcplife.bt',
  'tcpretrans.bt',
  'tcpdrop.bt',
  'memleak.bt',
  'fdleak.bt',
)

sources += custom_target(
  input: tool_scripts,
  output: 'tools.c',
  command: [find_program('embed.sh'), '@INPUT@'],
  capture: true,
)
