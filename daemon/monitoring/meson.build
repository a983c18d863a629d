daemon_sources += files('card_sampler.c', 'counter_profile.c', 'dispatch_table.c', 'endpoint.c',
  'exporter_link.c', 'monitoring.c', 'profile_check.c', 'totals.c')
