daemon_sources += files('clocks.c')
