client_sources += files(
  'arrows.c', 'counters.c', 'event_writer.c', 'groups.c', 'lanes.c', 'overlap.c', 'slices.c',
  'timeline.c')
