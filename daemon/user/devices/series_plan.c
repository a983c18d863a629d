#include "daemon/user/devices/series_plan.h"

#include "daemon/backends/sampling.h"
#include "daemon/user/devices/sampled_counters.h"
#include "proto/protocol.h"
#include "proto/support/failure.h"

/* The error is a clause. */
static struct counter_source *open_counters(const struct backend_setup *usable,
					    const Acu__Settings *settings,
					    const struct resolver_inputs *inputs, GError **error)
{
	if (!inputs->counters)
		failure_set(error, "%s", inputs->why_no_counters);
	else if (!usable->backend->sampling)
		failure_set(error, "the %s back end cannot sample counters", usable->backend->name);
	else if (settings && settings->live_interval_ns)
		failure_set(error, "a live report has its samples in the timeline");
	else if (settings && settings->replay_mode != ACU__SETTINGS__REPLAY_MODE__KERNEL)
		failure_set(error, "it takes --replay-mode kernel");
	else
		return sampled_counters_open(usable, inputs->device, error);
	return NULL;
}

static void plan_passes(struct series_plan *plan, const struct backend *backend)
{
	const GPtrArray *names = evaluator_counters(plan->evaluator);
	struct pass_plan passes = { 0 };

	sampled_counters_lead_with(plan->counters, backend->sampling->busy_counter);
	plan->counters->operations->plan(plan->counters, (const char **)names->pdata, names->len,
					 &passes, NULL);
	plan->passes = passes.passes;
}

struct series_plan *series_plan_create(const struct backend_setup *usable,
				       const Acu__SessionRequest *request,
				       struct resolver_inputs inputs)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	g_autoptr(GError) error = NULL;

	for (size_t i = 0; i < request->n_metrics; i++)
		if (g_str_has_prefix(request->metrics[i], SERIES_PREFIX))
			g_ptr_array_add(names, request->metrics[i] + strlen(SERIES_PREFIX));
	if (!names->len)
		return NULL;

	struct series_plan *plan = g_new0(struct series_plan, 1);
	inputs.counters = plan->counters =
		open_counters(usable, request->settings, &inputs, &error);
	inputs.why_no_counters = plan->why_no_counters = error ? g_strdup(error->message) : NULL;
	plan->resolver = resolver_create(&inputs);
	plan->wanted = g_ptr_array_new();
	plan->available = g_ptr_array_new();
	for (guint i = 0; i < names->len; i++) {
		const struct metric *metric = resolver_find(plan->resolver, names->pdata[i]);

		g_ptr_array_add(plan->wanted, (void *)metric);
		if (metric->kind != METRIC_UNAVAILABLE)
			g_ptr_array_add(plan->available, (void *)metric);
	}
	plan->evaluator = evaluator_create(plan->available, inputs.limits, NULL);
	if (plan->counters)
		plan_passes(plan, usable->backend);
	return plan;
}

void series_plan_destroy(struct series_plan *plan)
{
	evaluator_destroy(plan->evaluator);
	g_ptr_array_unref(plan->wanted);
	g_ptr_array_unref(plan->available);
	resolver_destroy(plan->resolver);
	if (plan->counters)
		plan->counters->operations->destroy(plan->counters);
	g_free(plan->why_no_counters);
	g_free(plan);
}
