/* Counts what a running trace records. */
#pragma once

#include "client/report/trace_reader.h"

/* Starts out zeroed. */
struct event_counts {
	uint64_t counts[ACU__TRACE_KIND__TRACE_GAP + 1];
	struct trace_losses dropped;
};

void event_counts_add(struct event_counts *event_counts, const Acu__TraceBatch *batch);

/* Of events. Gaps are none, and nor are contexts where more was asked for. */
uint64_t event_counts_total(const struct event_counts *event_counts, uint32_t kinds);

void event_counts_tell_of_losses(const struct event_counts *event_counts);
