daemon_sources += files(
  'catalogue.c', 'chip.c', 'conditions.c', 'confinement.c',
  'demangle.c', 'device.c', 'doctor.c', 'forecast.c',
  'intake.c', 'peer.c', 'platform.c', 'recorder.c', 'relay.c', 'sample.c', 'sightings.c', 'stall.c',
  'window.c', 'worker.c')
daemon_sources += files('company.c', 'roster.c', 'route.c', 'sampled_counters.c')
daemon_sources += files('tracing.c')
