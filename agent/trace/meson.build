agent_sources += files(
  'batch.c', 'delivery.c', 'dispatch_counts.c', 'live.c', 'outbox.c', 'trace.c')
