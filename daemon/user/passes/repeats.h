/* Finds, among a process's launches of one kernel and shape, an earlier one that did the same work.
 */
#pragma once

#include "daemon/user/session/recorder.h"

/* A launch that later ones may take their slow counters from. It is a GRcBox. */
struct original {
	struct fingerprint fingerprint;
	/* One for each counter, once it is in the report. */
	double *values;
	uint64_t id;
	/* It did not get every pass after all. */
	bool has_failed;
};

struct repeats {
	/* Of GPtrArray, by device and the agent's number for the kernel and shape. */
	GHashTable *originals;
	unsigned count;
};

void repeats_init(struct repeats *repeats);
void repeats_finish(struct repeats *repeats);

/*
 * Returns the closest original, or else the launch itself as a new one. Either is for
 * original_release().
 */
struct original *repeats_match(struct repeats *repeats, const struct finished_launch *launch,
			       const struct fingerprint *fingerprint, bool *is_new);

/*
 * The original's value of a counter, for a launch that repeats it. The same work in another time
 * has other rates.
 */
double original_lend(const struct original *original, const struct fingerprint *borrower,
		     const char *name, double value);

void original_release(void *original);
