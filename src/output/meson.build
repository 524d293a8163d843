sources += files(
  'call_summary.c',
  'conversion.c',
  'escape.c',
  'flamegraph.c',
  'folded.c',
  'json.c',
  'json_bytes.c',
  'json_totals.c',
  'json_value.c',
  'message.c',
  'overview.c',
  'perfetto.c',
  'pprof.c',
  'printer.c',
  'profile.c',
  'profile_table.c',
  'put.c',
  'refine.c',
  'script_cgroups.c',
  'script_format.c',
  'script_kinds.c',
  'script_text.c',
  'show.c',
  'sockaddr.c',
  'table.c',
  'text.c',
  'writer.c',
)

foreach kind : ['html', 'css', 'js']
  sources += custom_target(
    input: 'flamegraph/flamegraph.' + kind,
    output: 'flamegraph.' + kind + '.c',
    command: [embed, 'flamegraph_' + kind, '@INPUT@'],
    capture: true,
  )
endforeach
