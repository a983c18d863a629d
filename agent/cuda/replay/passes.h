/* The passes of a replay. Each puts memory back first. The lease must be held. */
#pragma once

#include "agent/cuda/replay/measurement.h"

/* What a pass issues. Each function gets `owner`. */
struct pass_work {
	void *owner;
	/* The counted work. */
	bool (*issue)(void *owner);
	/* Optional: work before and after it. Both return when it has finished. */
	bool (*lead_in)(void *owner);
	bool (*lead_out)(void *owner);
};

/* With the counters paused: gives each of the first `count` launches its undisturbed duration. */
void passes_time(struct measurement *measurement, const struct pass_work *work, size_t count);

/* With the counters paused: a replay that reads none of its own. `work` has a lead-in. */
bool passes_run_uncounted(struct measurement *measurement, const struct pass_work *work);

/* Whether the counters' setup counts only the wanted launches of a span. */
bool passes_can_leave_out(const struct measurement *measurement);

/*
 * Makes every pass of the counters' setup over `count` launches from the place `first`, and sends
 * the data. Spoils the measurement if that fails.
 */
void passes_count(struct measurement *measurement, const struct pass_work *work, size_t first,
		  size_t count);

/*
 * Counts the instructions of the wanted launches, unless there is a reason not to, and samples
 * their warps. That stops the counters. Returns why launches may lack some of these values.
 */
enum reason passes_read_source(struct measurement *measurement, const struct pass_work *work,
			       enum reason why_no_counts);
