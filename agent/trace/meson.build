agent_sources += files(
  'batch.c', 'delivery.c', 'dispatch_counts.c', 'outbox.c', 'trace.c')
