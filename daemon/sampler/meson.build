daemon_sources += files('sampler.c', 'samplers.c')
