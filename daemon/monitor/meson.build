daemon_sources += files(
  'admission.c', 'caller.c', 'configuration.c', 'desk.c', 'lease.c', 'listener.c', 'log.c',
  'monitor.c', 'node_lock.c', 'roster.c', 'status.c', 'worker_process.c')
daemon_dependencies += dependency('libsystemd')
