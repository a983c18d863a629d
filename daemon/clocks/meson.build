daemon_sources += files('clocks.c', 'journal.c', 'keeper.c')
