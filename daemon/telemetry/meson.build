daemon_sources += files('meter.c', 'telemetry.c')
