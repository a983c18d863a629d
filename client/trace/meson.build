client_sources += files(
  'census.c', 'conflicts.c', 'event_page.c', 'kinds.c', 'ledger.c', 'occupation.c', 'order.c', 'page.c',
  'printout.c', 'ranking.c', 'reader.c', 'scratch.c', 'sieve.c', 'slowness.c', 'sorter.c',
  'standing.c', 'summary.c', 'summary_page.c', 'top.c',
)
