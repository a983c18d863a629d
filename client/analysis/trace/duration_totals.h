/* Exact statistics of durations under any number of keys, in bounded memory. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* With more keys than fit in this, they are merged through temporary files. */
#define DURATION_TOTALS_HELD_BYTES (16UL << 20)

/* Starts out zeroed. Sums stop at UINT64_MAX. */
struct durations {
	uint64_t count;
	uint64_t total_ns;
	uint64_t minimum_ns;
	uint64_t maximum_ns;
	/* The sum of the squared distances from the mean. */
	double scatter;
	uint64_t byte_count;
	/* Of the events that had a size. */
	uint64_t sized_count;
};

void durations_add(struct durations *durations, uint64_t duration_ns, uint64_t byte_count);
double durations_mean(const struct durations *durations);
/* The sample's standard deviation; NaN for a single one. */
double durations_deviation(const struct durations *durations);

/* Its key follows it. */
struct total {
	struct durations durations;
	uint32_t group;
	uint32_t key_bytes;
	char key[];
};

struct duration_totals;

struct duration_totals *duration_totals_create(size_t held_bytes);
void duration_totals_destroy(struct duration_totals *totals);

void duration_totals_add(struct duration_totals *totals, uint32_t group, const void *key,
			 size_t key_bytes, const struct durations *durations);

/* Call it once, after the last addition. `visit` may be NULL; it sees each total, in no order. */
void duration_totals_conclude(struct duration_totals *totals,
			      void (*visit)(const struct total *, void *), void *owner);

/* By group, then the greatest first. Valid until the next call; NULL at the end or on failure. */
const struct total *duration_totals_next(struct duration_totals *totals);

/* False if a temporary file has failed. */
bool duration_totals_check(const struct duration_totals *totals, GError **error);
