agent_sources += files('entry.c')
