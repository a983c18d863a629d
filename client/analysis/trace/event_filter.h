/* Which events of a trace the options leave to be shown. */
#pragma once

#include "client/report/trace_reader.h"
#include "proto/filter/launch_filter.h"

struct sieve {
	uint32_t kinds;
	bool shows_polling;
	Acu__Filter *rules;
	struct launch_filter filter;
	/* By function record, whether its name matches. */
	GHashTable *verdicts;
	bool has_warned;
};

/* Call sieve_finish() whether or not it succeeds. */
bool sieve_init(struct sieve *sieve, const struct options *options, GError **error);
void sieve_finish(struct sieve *sieve);

/* A call that found nothing to be finished, without --raw. */
bool sieve_hides_polling(const struct sieve *sieve, const struct trace_site *site);

/* By kind, device and kernel name, and the above. Gaps always pass. Serves one reader. */
bool sieve_admits(struct sieve *sieve, const struct trace_site *site);
