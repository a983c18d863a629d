daemon_sources += files('caller.c', 'lease.c', 'monitor.c', 'node_lock.c')
