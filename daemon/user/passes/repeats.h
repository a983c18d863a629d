/* Finds, among a process's launches of one kernel and shape, one that did the same work. */
#pragma once

#include "daemon/user/session/recorder.h"

#define WHY_SKIPS_SOURCE \
	"only the first launches of each kernel and shape get them; see --source-launches"

/* A launch that others may take their slow counters from. It is a GRcBox. */
struct original {
	struct fingerprint fingerprint;
	/* One for each counter, once it is in the report. */
	double *values;
	/* In the passes that gave those, if they have it. Its fingerprint's is from other passes.
	 */
	double duration_ns;
	uint64_t id;
	/* Why they have gaps, or "". It lasts. */
	const char *missing_reason;
	/* It did not get every pass after all. */
	bool has_failed;
	/* The launches that it has matched, itself included. */
	uint64_t launch_count;
};

struct repeats {
	/* Of GPtrArray, by device and the agent's number for the kernel and shape. */
	GHashTable *originals;
	unsigned count;
};

void repeats_init(struct repeats *repeats);
void repeats_finish(struct repeats *repeats);

bool fingerprint_matches(const struct fingerprint *original, const struct fingerprint *other);

bool repeats_know(const struct repeats *repeats, const struct finished_launch *launch,
		  const struct fingerprint *fingerprint);

/* Returns the closest original, for original_release(); or NULL. */
struct original *repeats_find(struct repeats *repeats, const struct finished_launch *launch,
			      const struct fingerprint *fingerprint);

/* Likewise, but without one the launch itself becomes one. */
struct original *repeats_match(struct repeats *repeats, const struct finished_launch *launch,
			       const struct fingerprint *fingerprint, bool *is_new);

/* How many times as fast a launch was as its original. In cycles, it may be NaN. */
struct speedup {
	double in_time;
	double in_cycles;
};

/* The original's value of a counter, for that launch. Equal work in less time has higher rates. */
double speedup_scale(struct speedup speedup, const char *name, double value);

/* Before its launch is recorded as `id`. `values` is NULL if it has none to lend. */
void original_keep(struct original *original, const struct finished_launch *launch,
		   const double *values, uint64_t id);

/*
 * Fills the gaps between the fast counters of a launch that repeats it. Returns which those are,
 * for g_free(), or NULL if it has nothing to lend.
 */
bool *original_lend(const struct original *original, struct finished_launch *borrower,
		    const struct fingerprint *fingerprint, double *values);

void original_release(void *original);
