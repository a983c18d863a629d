daemon_sources += files('bulletin.c', 'guard.c', 'lineage.c', 'lookout.c', 'process.c', 'survey.c',
  'watch.c')
