agent_sources += files(
  'handshake.c', 'link.c', 'own_tools.c', 'reconnection.c',
  'transport.c')
