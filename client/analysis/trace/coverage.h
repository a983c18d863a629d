/* The length of a union of intervals that come in the order of their starts. */
#pragma once

#include <stdint.h>

/* Starts out zeroed. */
struct coverage {
	uint64_t covered_ns;
	uint64_t end_ns;
};

static inline void coverage_add(struct coverage *coverage, uint64_t start_ns, uint64_t duration_ns)
{
	uint64_t end_ns = start_ns + duration_ns;

	if (end_ns <= coverage->end_ns)
		return;
	coverage->covered_ns +=
		start_ns > coverage->end_ns ? duration_ns : end_ns - coverage->end_ns;
	coverage->end_ns = end_ns;
}
