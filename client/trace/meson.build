client_sources += files('kinds.c')
