/* The passes that sample a device's `pmsampling:` metrics over the course of a launch. */
#pragma once

#include "daemon/user/devices/platform.h"
#include "daemon/user/metrics/evaluator.h"

struct series_plan {
	/* Of struct metric: each that was asked for, without the prefix, and those that it gives.
	 */
	GPtrArray *wanted;
	GPtrArray *available;
	/* Each starts with the back end's busy counter. May be 0. */
	unsigned passes;
	struct counter_source *counters;
	char *why_no_counters;
	struct resolver *resolver;
	struct evaluator *evaluator;
};

/* NULL if the request has no such metric. `inputs` are those of the device's own resolver. */
struct series_plan *series_plan_create(const struct backend_setup *usable,
				       const Acu__SessionRequest *request,
				       struct resolver_inputs inputs);
void series_plan_destroy(struct series_plan *plan);
