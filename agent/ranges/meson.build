agent_sources += files(
  'injection.c', 'payloads.c', 'ranges.c')
