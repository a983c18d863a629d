/* A kernel, a copy or a fill from the trace, while it waits for its samples. */
#pragma once

#include "daemon/user/session/session.h"

/* A launch still counts as alone with other work beside it for this share of its time. */
#define OVERLAPPED_SHARE 0.2
#define WHY_OVERLAPPED "it ran beside other work, and too few like it were sampled alone"

struct work {
	int64_t start_ns;
	int64_t end_ns;
	/* Of its kernel and shape, and of those with the work before it, which shapes the caches.
	 */
	uint64_t key;
	uint64_t key_in_order;
	/* NULL for a copy or a fill. */
	const Acu__Function *function;
	uint64_t context;
	uint64_t stream;
	uint32_t grid[3];
	uint32_t block[3];
	uint32_t process;
	uint32_t caller;
	uint32_t registers;
	float resolution_pct;
	/* Its own counts and its burst's steady values, if it is well resolved. Otherwise why not.
	 */
	double *row;
	const char *why_no_row;
	bool is_recorded_late;
	/* A long launch comes in several bursts, and counts once. */
	bool is_in_estimate;
	/* Bursts of its time were joined before it came, and others were charged with its counts.
	 */
	bool is_overdue;
};
