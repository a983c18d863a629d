/* What CUPTI can sample in one pass, and how sums of samples become the values of a launch. */
#pragma once

#include "daemon/backends/cupti/cupti_host.h"
#include "daemon/backends/sampling.h"

struct sampling_catalogue {
	/* Has the configuration of the last plan. */
	struct cupti_host host;
	GHashTable *stems;
	/*
	 * Of the last plan: the counters that tell the busy time, then those that were asked for.
	 */
	GPtrArray *names;
};

/* As in struct sampling_operations. */
struct sampling_catalogue *sample_catalogue_open(const struct backend_setup *setup,
						 const char *chip, GError **error);
void sample_catalogue_close(struct sampling_catalogue *catalogue);
const char *sample_why_not(struct sampling_catalogue *catalogue, const char *name);
const char *sample_host_access_counter(struct sampling_catalogue *catalogue);
const char *sample_approximation(const char *name);

/* False unless the catalogue lists every name, and they fit one pass. */
bool sample_plan(struct sampling_catalogue *catalogue, const char *const *names, size_t count);

bool sample_plan_is_for(const struct sampling_catalogue *catalogue, const char *const *names,
			size_t count);

/* Those of the last plan that were asked for. */
const char *const *sample_plan_names(const struct sampling_catalogue *catalogue, size_t *count);

/* The share of its time in which the GPU was busy, or NaN. */
double sample_busy_share(const struct sampling_catalogue *catalogue,
			 const struct counter_data *data, size_t sample);

/*
 * One value for each name that was asked for, from the sum of a launch's samples. `idle_share` is
 * the busy share of a sample without work.
 */
bool sample_evaluate(const struct sampling_catalogue *catalogue, const struct counter_data *sum,
		     double idle_share, double *values);

/* As sample_plan(), for counts that are added up over time. A bare stem stands for its sum. */
bool sample_plan_totals(struct sampling_catalogue *catalogue, const char *const *names,
			size_t count, GError **error);

/* As sample_evaluate(), but with idle time left in. */
bool sample_evaluate_totals(const struct sampling_catalogue *catalogue,
			    const struct counter_data *sum, double *values);
