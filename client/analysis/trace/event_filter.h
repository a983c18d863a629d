/* Which events of a trace the options leave to be shown. */
#pragma once

#include "client/cli/options.h"
#include "client/report/trace_reader.h"
#include "proto/filter/launch_filter.h"

struct event_filter {
	uint32_t kinds;
	bool shows_polling;
	Acu__Filter *rules;
	struct launch_filter filter;
	/* By function record, whether its name matches. */
	GHashTable *verdicts;
	bool has_warned;
};

/* The options must have passed filter_from_options(), as they do before any report is read. */
void event_filter_init(struct event_filter *filter, const struct options *options);
void event_filter_finish(struct event_filter *filter);

/* A call that found nothing to be finished, without --raw. */
bool event_filter_hides_polling(const struct event_filter *filter, const struct trace_site *site);

/* By kind, device, caller and kernel name, and the above. Gaps always pass. Serves one reader. */
bool event_filter_admits(struct event_filter *filter, const struct trace_site *site);
