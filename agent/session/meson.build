agent_sources += files(
  'attachment.c', 'device_report.c', 'filter.c', 'function.c', 'launch.c', 'session.c',
  'timed_launches.c', 'window_launches.c')
