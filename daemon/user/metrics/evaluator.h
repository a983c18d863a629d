/* Turns what was measured for a launch into the values of a list of metrics. */
#pragma once

#include "daemon/user/metrics/resolver.h"

struct measurement {
	const Acu__Launch *launch;
	/* One for each of evaluator_counters(), NaN where missing; or NULL. */
	const double *counters;
	/* Why counters or the duration are missing. */
	const char *missing_reason;
	/* Likewise: which of them are those of an identical launch; or NULL. */
	const bool *is_borrowed;
};

/* `metrics` are available ones. `duration_counter` may be NULL. */
struct evaluator *evaluator_create(const GPtrArray *metrics, const struct unit_limits *limits,
				   const char *duration_counter);
void evaluator_destroy(struct evaluator *evaluator);

/* Makes it one of the counters, whatever the metrics are. Returns its place among them. */
unsigned evaluator_add_counter(struct evaluator *evaluator, const char *name);

/* The names of the counters that the metrics need. */
const GPtrArray *evaluator_counters(const struct evaluator *evaluator);

/* As a metric, or as an operand of one. */
bool evaluator_has_launch_metric(const struct evaluator *evaluator, enum launch_metric wanted);

/* Gives each metric a value, or NaN and a reason that lasts until the next run. */
void evaluator_run(struct evaluator *evaluator, const struct measurement *measurement,
		   double *values, const char **reasons);

/* After a run: whether the value at this place rests on a borrowed counter. */
bool evaluator_is_borrowed(const struct evaluator *evaluator, size_t place);
