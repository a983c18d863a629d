daemon_sources += files('device_metrics.c', 'exporter.c', 'exposition.c', 'server.c',
  'service_metrics.c')
daemon_dependencies += dependency('libevent_extra')
