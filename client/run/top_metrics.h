/* Puts what a trace showed of a kernel beside its counters, as metrics that every page can show. */
#pragma once

#include "client/analysis/trace/kernel_ranking.h"

struct top_metrics {
	const struct kernel_ranking *ranking;
	/* A set of the ranked kernels that have been profiled. */
	GHashTable *profiled;
	Acu__TimeSplit *time;
};

/* For message_free(): the section of those metrics. */
Acu__Section *top_metrics_section(void);

/* For a record that was unpacked, as its lists are reallocated. `symbols` is by function id. */
void top_metrics_add_to(struct top_metrics *top_metrics, Acu__Record *record, GHashTable *symbols);

/* Of Acu__Note: the ranking, and the kernels of it that no record has been about. */
GPtrArray *top_metrics_notes(const struct top_metrics *top_metrics);
