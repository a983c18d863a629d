agent_sources += files(
  'exit.c', 'host_memory.c', 'lock.c', 'mappings.c', 'number_map.c', 'private_thread.c',
  'stderr_log.c', 'threads.c', 'ticker.c')
