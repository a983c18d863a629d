/* Shares the samples of a burst out among the work that ran during it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct burst {
	size_t sample_count;
	/* For each sample. The first is the compute units' activity. */
	size_t counts;
	/* One more than there are samples: where each starts, and where the last ends. */
	int64_t *times;
	/* The counts of each sample, and then the steady values. */
	double *values;
};

/* A kernel, a copy or a fill. */
struct share {
	int64_t start_ns;
	int64_t end_ns;
	/* Work with the same key is expected to count at the same rates. */
	uint64_t key;
	bool is_kernel;

	/* Results. Its time in the burst, and the parts of that in samples that held nothing else.
	 */
	double covered_ns;
	double resolved_ns;
	/* The time for which other work really ran beside it. */
	double overlapped_ns;
	/* The caller gives it room for the burst's counts, zeroed. */
	double *counts;
};

void attribution_share_out(const struct burst *burst, struct share *shares, size_t count);
