daemon_sources += files('offer.c', 'readings.c', 'tally.c')
