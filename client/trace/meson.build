client_sources += files('kinds.c', 'order.c', 'reader.c', 'scratch.c', 'sorter.c')
