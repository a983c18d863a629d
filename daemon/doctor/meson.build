daemon_sources += files('examination.c', 'examiner.c')
