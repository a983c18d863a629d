client_sources = files(
  'help.c', 'notice.c', 'option_table.c', 'options.c', 'printable.c',
  'pages/format.c', 'pages/output.c', 'pages/rows.c', 'pages/text.c',
  'report/destination.c', 'report/record_reader.c', 'report/report.c', 'report/writer.c',
  'sections/library.c', 'sections/section.c', 'sections/selection.c',
  'session/connection.c', 'session/daemon.c', 'session/process_tree.c', 'session/profile.c',
  'session/recording.c', 'session/settings.c',
  'session/signals.c', 'session/supervisor.c', 'session/target.c')
client_dependencies = [proto, zlib]

client = declare_dependency(dependencies: client_dependencies,
  link_with: static_library('client', client_sources, dependencies: client_dependencies))
acu = executable('acu', 'main.c', dependencies: client, install: true)
