/*
 * A pass that holds a counter of the compute units or their caches stops after each launch to read
 * registers, which takes 1.1 ms. The other units stream their counts, and cost a launch 0.05 ms.
 */
#pragma once

#include "daemon/backends/counter_source.h"
#include "daemon/backends/cupti/cupti_host.h"

struct fast_counters {
	/* The parts of the fingerprint, then those of the given names that are fast. */
	GPtrArray *names;
	size_t part_count;
};

/* See sampling_operations. */
extern const struct fingerprint_part sampled_fingerprint[];

bool fast_counters_include(const char *name);

/* False if no name is slow, or if the chip lacks a part of the fingerprint. */
bool fast_counters_choose(struct fast_counters *fast, const struct cupti_host *host,
			  const char *const *names, size_t count);

/* `values` has one for each of the names that were given, and NaN for the slow ones. */
bool fast_counters_evaluate(const struct fast_counters *fast, const struct cupti_host *host,
			    const struct counter_data *data, size_t launch,
			    const char *const *names, size_t count, double *values,
			    struct fingerprint *fingerprint);

void fast_counters_finish(struct fast_counters *fast);
