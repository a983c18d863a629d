/* The passes that several launches, or several runs of one, have given so far. */
#pragma once

#include "daemon/user/devices/device.h"
#include "daemon/user/passes/spill.h"

/* One launch's part of a window's counter data. */
struct collected {
	struct counter_data data;
	size_t place;
	unsigned first_pass;
	unsigned passes;
	/* They are passes of the fast counters, which cannot be merged with those of all. */
	bool is_fast;
};

struct merge {
	const struct device *device;
	struct spill *spill;
	struct spill_slot slot;
	/* The device's, or that of its fast counters. */
	const struct pass_plan *plan;
	bool *has_pass;
	unsigned passes;
	unsigned launches;
	/* Of the passes so far; NULL until someone asks. */
	double *values;
	struct fingerprint fingerprint;
	/* Why it takes no more passes although it lacks some, or NULL. */
	const char *why_stuck;
};

/* One value for each counter of the device, for g_free(). NULL if the data cannot be read. */
double *counters_evaluate(const struct device *device, const struct counter_data *data,
			  size_t place);

/* As many NaNs. */
double *counters_make_empty(const struct device *device);

/* Like counters_evaluate() for the fast counters, with NaN for the others. */
double *counters_evaluate_fast(const struct device *device, const struct counter_data *data,
			       size_t place, struct fingerprint *fingerprint);

void merge_init(struct merge *merge, const struct device *device, struct spill *spill);
void merge_init_fast(struct merge *merge, const struct device *device, struct spill *spill);
void merge_finish(struct merge *merge);

/* False, and nothing is added, if it has those passes already or is stuck. */
bool merge_add(struct merge *merge, const struct collected *collected);

bool merge_is_complete(const struct merge *merge);

/* Like counters_evaluate(), but valid until the merge changes. */
const double *merge_values(struct merge *merge);
