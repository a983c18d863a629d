daemon_sources += files(
  'admission.c', 'audience.c', 'caller.c', 'configuration.c', 'desk.c', 'ini.c', 'lease.c',
  'listener.c', 'log.c', 'monitor.c', 'node_lock.c', 'roster.c', 'setting_table.c', 'status.c',
  'worker_process.c')
daemon_dependencies += dependency('libsystemd')
