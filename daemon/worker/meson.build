daemon_sources += files(
  'catalogue.c', 'chip.c', 'company.c', 'conditions.c', 'confinement.c', 'counting.c',
  'demangle.c', 'device.c', 'dispatch_sums.c', 'doctor.c', 'ending.c', 'entrance.c', 'forecast.c',
  'intake.c', 'peer.c', 'peer_devices.c', 'peer_launches.c', 'peer_lease.c', 'permission.c',
  'platform.c', 'recorder.c', 'relay.c', 'roster.c', 'route.c', 'sample.c', 'sampled_counters.c',
  'session.c', 'sightings.c', 'stall.c', 'tracing.c', 'window.c', 'worker.c')
