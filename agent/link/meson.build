agent_sources += files(
  'handshake.c', 'link.c', 'service.c', 'transport.c')
