daemon_sources += files('sampler.c', 'sampler_link.c', 'samplers.c', 'trust.c')
