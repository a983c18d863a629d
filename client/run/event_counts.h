/* Counts what a running trace records. */
#pragma once

#include "client/report/trace_reader.h"

/* Starts out zeroed. */
struct census {
	uint64_t counts[ACU__TRACE_KIND__TRACE_GAP + 1];
	struct trace_losses dropped;
};

void census_add(struct census *census, const Acu__TraceBatch *batch);

/* Of events. Gaps are none, and nor are contexts where more was asked for. */
uint64_t census_total(const struct census *census, uint32_t kinds);

void census_tell_of_losses(const struct census *census);
