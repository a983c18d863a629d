agent_sources += files(
  'handshake.c', 'link.c', 'transport.c')
