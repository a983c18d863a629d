#include "daemon/user/devices/device.h"

#include <math.h>

#include "daemon/user/devices/live_counters.h"
#include "daemon/user/devices/sampled_counters.h"
#include "proto/filter/launch_filter.h"
#include "proto/message.h"
#include "proto/support/failure.h"

bool route_needs_inspection(const struct route_question *question)
{
	bool is_wanted = question->access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_DEVICE ||
			 (question->access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_AUTO &&
			  *question->report->counter_refusal);

	return is_wanted && question->usable->backend->sampling &&
	       question->report->can_count_device_wide;
}

/* The error is a clause. */
static struct counter_source *route_open(const struct route_question *question, bool is_live,
					 GError **error)
{
	const struct backend *backend = question->usable->backend;
	const char *refusal = question->report->counter_refusal;

	if (question->inspection && !*question->inspection->refusal)
		return (is_live ? live_counters_open
				: sampled_counters_open)(question->usable, question->report, error);
	if (question->inspection)
		failure_set(error, "%s%s%s", refusal,
			    *refusal ? "; and acud does not read them instead, as " : "",
			    question->inspection->refusal);
	else if (question->access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_NONE)
		failure_set(error, "--counter-access is none");
	else if (*refusal)
		failure_set(error, "%s", refusal);
	else if (question->access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_DEVICE)
		failure_set(error, "the %s back end has no device-wide counters", backend->name);
	else
		return backend->open_counters(question->usable, question->report, error);
	return NULL;
}

static const char *why_no_pass(const struct route_question *route, const Acu__Settings *settings,
			       const char *why_no_counters)
{
	if (why_no_counters)
		return g_intern_string(why_no_counters);
	if (route->inspection)
		return "the device route cannot see single instructions";
	return settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__ROTATE
		       ? "it takes a replay, which --replay-mode rotate does not make"
		       : NULL;
}

/* What the user could change comes last, as it would not help against the others. */
static const char *first_reason(const char *users, const char *agents, const char *common)
{
	if (common)
		return common;
	return *agents ? g_intern_string(agents) : users;
}

/* `settings` may be NULL. `why_no_counters` is NULL if the route is open. */
static struct source_plan source_plan_make(const struct route_question *route,
					   const Acu__Settings *settings,
					   const char *why_no_counters)
{
	if (settings && settings->sample_warps && route->usable->backend->lacks_warp_samples)
		return (struct source_plan){ true, "this back end cannot count instructions",
					     "this back end cannot sample warps" };
	if (!settings || !route->usable->backend->has_source_counters ||
	    (!settings->count_instructions && !settings->sample_warps))
		return (struct source_plan){ 0 };

	const char *common = why_no_pass(route, settings, why_no_counters);
	return (struct source_plan){
		true,
		first_reason(settings->count_instructions ? NULL : "it was switched off",
			     route->report->why_no_counts, common),
		first_reason(settings->sample_warps ? NULL : "it was switched off",
			     route->report->why_no_warp_samples, common),
	};
}

bool source_plan_counts(const struct source_plan *plan)
{
	return plan->is_made && !plan->why_no_counts;
}

bool source_plan_samples_warps(const struct source_plan *plan)
{
	return plan->is_made && !plan->why_no_warp_samples;
}

static void add_metric(struct device *device, GHashTable *seen, const struct metric *metric)
{
	if (metric && g_hash_table_add(seen, (char *)metric->name))
		g_ptr_array_add(metric->kind == METRIC_UNAVAILABLE ? device->unavailable
								   : device->available,
				(void *)metric);
}

static unsigned source_pass_count(const struct device *device)
{
	return source_plan_counts(&device->source) + source_plan_samples_warps(&device->source);
}

unsigned device_series_passes(const struct device *device)
{
	return device->series ? device->series->passes : 0;
}

static struct resolver_inputs inputs_of(const struct device *device,
					const Acu__SessionRequest *request)
{
	return (struct resolver_inputs){
		.definitions = request->definitions,
		.definition_count = request->n_definitions,
		.device = device->report,
		.limits = &device->limits,
		.duration_counter = device->backend->duration_counter,
		.counters = device->counters,
		.why_no_counters = device->why_no_counters,
	};
}

bool counter_is_per_unit_cycle(const char *name)
{
	return g_str_has_suffix(name, "_elapsed") &&
	       (g_str_has_prefix(name, "sm") || g_str_has_prefix(name, "l1tex__"));
}

/* They scale such rates for a launch that borrows them, and take no pass of their own. */
static void add_cycle_counters(struct device *device)
{
	const GPtrArray *names = evaluator_counters(device->evaluator);
	bool has_rate = false;

	for (guint i = 0; i < names->len; i++)
		has_rate |= counter_is_per_unit_cycle(names->pdata[i]);
	if (!has_rate)
		return;
	evaluator_add_counter(device->evaluator, device->backend->slow_cycle_counter);
	evaluator_add_counter(device->evaluator, device->backend->fast_cycle_counter);
}

static void resolve_metrics(struct device *device, const Acu__SessionRequest *request)
{
	const struct resolver_inputs inputs = inputs_of(device, request);
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

	device->resolver = resolver_create(&inputs);
	device->available = g_ptr_array_new();
	device->unavailable = g_ptr_array_new();
	for (size_t i = 0; i < request->n_metrics; i++)
		add_metric(device, seen, resolver_find(device->resolver, request->metrics[i]));
	for (size_t i = 0; i < request->n_optional_metrics; i++)
		add_metric(device, seen,
			   resolver_find_optional(device->resolver, request->optional_metrics[i]));

	/* These cost nothing, and scripts expect them whatever they asked for. */
	for (enum launch_metric i = 0; i < LAUNCH_FIRST_ON_REQUEST; i++)
		if (launch_metric_is_available(i, &device->limits))
			add_metric(device, seen,
				   resolver_find(device->resolver, launch_metrics[i].name));
	device->evaluator = evaluator_create(device->available, &device->limits,
					     device->counters ? inputs.duration_counter : NULL);
	/* Source passes and series follow a pass of counters, which shows that a replay is safe. */
	if (source_pass_count(device) || device_series_passes(device))
		evaluator_add_counter(device->evaluator, inputs.duration_counter);
	if (device->scales_by_cycles)
		add_cycle_counters(device);
}

static void forget_metrics(struct device *device)
{
	evaluator_destroy(device->evaluator);
	g_ptr_array_unref(device->available);
	g_ptr_array_unref(device->unavailable);
	resolver_destroy(device->resolver);
}

static void close_counters(struct device *device)
{
	if (device->counters)
		device->counters->operations->destroy(device->counters);
	device->counters = NULL;
}

static bool needs_records(const struct device *device, const Acu__Settings *settings)
{
	return settings && settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__KERNEL &&
	       !settings->live_interval_ns &&
	       evaluator_has_launch_metric(device->evaluator, LAUNCH_SHARED_CONFIG);
}

/* Leaves nothing resolved if it fails. */
static bool plan_passes(struct device *device, const Acu__SessionRequest *request, GError **error)
{
	const struct counter_operations *operations = device->counters->operations;

	for (bool may_retry = operations->withdraw_conflicts != NULL;; may_retry = false) {
		resolve_metrics(device, request);
		device->needs_records = needs_records(device, request->settings);
		device->plan.is_replayed_anyway = device->needs_records ||
						  source_pass_count(device) ||
						  device_series_passes(device);

		const GPtrArray *names = evaluator_counters(device->evaluator);
		g_clear_error(error);
		if (!names->len || operations->plan(device->counters, (const char **)names->pdata,
						    names->len, &device->plan, error))
			return true;

		bool can_retry = may_retry && operations->withdraw_conflicts(device->counters);
		forget_metrics(device);
		if (!can_retry)
			return false;
	}
}

/* The agent's report, with what only the worker knows. */
static Acu__DeviceReport *complete_report(const struct route_question *route,
					  struct device_place place)
{
	const Acu__DeviceReport *report = route->report;
	g_autoptr(GPtrArray) attributes = g_ptr_array_new();
	const struct {
		char *name;
		double value;
	} known[] = {
		{ "link_count", place.link_count },
		{ "link_peer_count", place.topology.peer_count },
		{ "link_speed", place.topology.link_megabytes_per_second * 1e6 },
		{ "pcie_generation", place.topology.pcie_generation },
		{ "pcie_lanes", place.topology.pcie_lanes },
	};
	Acu__Attribute added[COUNT_OF(known)];
	Acu__DeviceReport complete = *report;

	for (size_t i = 0; i < report->n_attributes; i++)
		g_ptr_array_add(attributes, report->attributes[i]);
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		acu__attribute__init(&added[i]);
		added[i].name = known[i].name;
		added[i].value = known[i].value;
		/* Only the first can be known to be 0. */
		if (known[i].value >= (i ? 1 : 0))
			g_ptr_array_add(attributes, &added[i]);
	}
	if (route->inspection && *route->inspection->chip)
		complete.chip = route->inspection->chip;
	complete.n_attributes = attributes->len;
	complete.attributes = (Acu__Attribute **)attributes->pdata;
	return message_copy(&complete.base);
}

bool device_is_excluded(const Acu__SessionRequest *request, struct device_place place)
{
	return request->settings &&
	       !launch_filter_has_device(request->settings->filter, place.index);
}

struct device *device_create(const struct route_question *route, struct device_place place,
			     const Acu__SessionRequest *request)
{
	struct device *device = g_new0(struct device, 1);
	struct route_question complete = *route;
	g_autoptr(GError) error = NULL;

	device->backend = route->usable->backend;
	device->index = place.index;
	device->is_excluded = device_is_excluded(request, place);
	complete.report = device->report = complete_report(route, place);
	device->limits = unit_limits_of(device->backend, route->report);
	if (request->settings && request->settings->needs_no_counters)
		failure_set(&error, WHY_NONE_NEEDED);
	else if (!device->is_excluded)
		device->counters = route_open(
			&complete, request->settings && request->settings->live_interval_ns,
			&error);
	device->source = source_plan_make(route, request->settings, NULL);
	device->scales_by_cycles = device->backend->fast_cycle_counter && !route->inspection &&
				   request->settings && request->settings->shares_slow_counters;
	if (device->counters)
		device->series =
			series_plan_create(route->usable, request, inputs_of(device, request));
	device->plan.may_end_after_first =
		request->settings &&
		request->settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__RANGE;
	if (device->counters && plan_passes(device, request, &error))
		return device;
	close_counters(device);
	device->plan = (struct pass_plan){ 0 };
	device->why_no_counters = g_strdup(error ? error->message : "--devices leaves it out");
	device->source = source_plan_make(route, request->settings, device->why_no_counters);
	g_clear_pointer(&device->series, series_plan_destroy);
	device->series = series_plan_create(route->usable, request, inputs_of(device, request));
	resolve_metrics(device, request);
	return device;
}

void device_destroy(struct device *device)
{
	close_counters(device);
	forget_metrics(device);
	g_clear_pointer(&device->series, series_plan_destroy);
	g_free(device->why_no_counters);
	message_free(device->report);
	g_free(device);
}

const struct pass_plan *device_plan_group(struct device *device, Acu__CounterGroup group)
{
	struct pass_plan *plan = &device->groups[group].plan;

	if (device->plan.passes && !device->groups[group].is_tried) {
		const struct counter_operations *operations = device->counters->operations;
		bool (*make)(struct counter_source *, struct pass_plan *) =
			group == ACU__COUNTER_GROUP__FAST_COUNTERS ? operations->plan_fast
								   : operations->plan_guard;

		if (make)
			make(device->counters, plan);
	}
	device->groups[group].is_tried = true;
	return plan;
}

const char *device_route(const struct device *device)
{
	if (!device->plan.passes)
		return "none";
	if (device->plan.is_live)
		return "live";
	if (device->plan.is_device_wide)
		return "device";
	return device->counters->operations->attach ? "process" : "context";
}

unsigned device_runs_needed(const struct device *device)
{
	unsigned runs = device->plan.passes + source_pass_count(device);

	return runs <= 1 || device->counters->operations->why_no_merging(device->counters) ? 1
											   : runs;
}

double device_counter_value(const struct device *device, const double *counters, const char *name)
{
	GPtrArray *names = (GPtrArray *)evaluator_counters(device->evaluator);
	guint place;

	if (counters && name && g_ptr_array_find_with_equal_func(names, name, g_str_equal, &place))
		return counters[place];
	return NAN;
}

uint64_t device_duration_ns(const struct device *device, const double *counters)
{
	double duration = device_counter_value(device, counters, device->backend->duration_counter);

	return duration > 0 && duration < (double)INT64_MAX ? (uint64_t)duration : 0;
}

bool device_matches(const struct device *device, const Acu__DeviceReport *report)
{
	return g_str_equal(device->report->runtime, report->runtime) &&
	       g_str_equal(device->report->uuid, report->uuid) &&
	       g_str_equal(device->report->counter_refusal, report->counter_refusal);
}
