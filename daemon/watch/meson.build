daemon_sources += files('watch.c')
