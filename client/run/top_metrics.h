/* Puts what a trace showed of a kernel beside its counters, as metrics that every page can show. */
#pragma once

#include "client/analysis/trace/kernel_ranking.h"

struct top_metrics {
	const struct kernel_ranking *ranking;
	/* By function id; and a set of the ranked kernels that have been profiled. */
	GHashTable *symbols;
	GHashTable *profiled;
};

/* For message_free(): the section of those metrics. */
Acu__Section *top_metrics_section(void);

/* For a record that was unpacked, as its lists are reallocated. */
void top_metrics_add_to(struct top_metrics *top_metrics, Acu__Record *record);

/* Of Acu__Note: the ranking, and the kernels of it that no record has been about. */
GPtrArray *top_metrics_notes(const struct top_metrics *top_metrics);
