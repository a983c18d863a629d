daemon_sources += files('decoder.c')
