#include "daemon/user/metrics/evaluator.h"

#include <math.h>

#define NO_COUNTER G_MAXUINT
/* Of the maximum: a percentage that is this far over it is still printed as 100.00. */
#define ROUNDING 5e-5

struct step {
	const struct metric *metric;
	guint counter;
	/* The steps that give a computed metric's operands, and room for their values. */
	struct step **operands;
	double *operand_values;
	/* The step that gives the metric's maximum, or NULL. */
	const struct step *maximum;
	double value;
	const char *reason;
	bool is_borrowed;
	/* The latest reason that quotes a reading. */
	char *own_reason;
};

struct evaluator {
	const struct unit_limits *limits;
	const char *duration_counter;
	/* Every step comes after its operands. */
	GPtrArray *steps;
	GHashTable *steps_by_metric;
	GPtrArray *results;
	GPtrArray *counters;
};

static void step_destroy(void *data)
{
	struct step *step = data;

	g_free(step->operands);
	g_free(step->operand_values);
	g_free(step->own_reason);
	g_free(step);
}

unsigned evaluator_add_counter(struct evaluator *evaluator, const char *name)
{
	guint index;

	if (g_ptr_array_find_with_equal_func(evaluator->counters, name, g_str_equal, &index))
		return index;
	g_ptr_array_add(evaluator->counters, (char *)name);
	return evaluator->counters->len - 1;
}

/* NOLINTNEXTLINE(misc-no-recursion): the resolver bounds the depth */
static struct step *add_step(struct evaluator *evaluator, const struct metric *metric)
{
	struct step *step = g_hash_table_lookup(evaluator->steps_by_metric, metric);

	if (step)
		return step;
	step = g_new(struct step, 1);
	*step = (struct step){ .metric = metric, .counter = NO_COUNTER };
	if (metric->kind == METRIC_COUNTER) {
		step->counter = evaluator_add_counter(evaluator, metric->name);
	} else if (metric->kind == METRIC_DURATION && evaluator->duration_counter) {
		step->counter = evaluator_add_counter(evaluator, evaluator->duration_counter);
	} else if (metric->kind == METRIC_COMPUTED) {
		step->operands = g_new(struct step *, metric->operands->len);
		step->operand_values = g_new(double, metric->operands->len);
		for (guint i = 0; i < metric->operands->len; i++)
			step->operands[i] = add_step(evaluator, metric->operands->pdata[i]);
	}
	if (metric->maximum)
		step->maximum = add_step(evaluator, metric->maximum);
	g_ptr_array_add(evaluator->steps, step);
	g_hash_table_insert(evaluator->steps_by_metric, (void *)metric, step);
	return step;
}

struct evaluator *evaluator_create(const GPtrArray *metrics, const struct unit_limits *limits,
				   const char *duration_counter)
{
	struct evaluator *evaluator = g_new(struct evaluator, 1);

	*evaluator = (struct evaluator){
		.limits = limits,
		.duration_counter = duration_counter,
		.steps = g_ptr_array_new_with_free_func(step_destroy),
		.steps_by_metric = g_hash_table_new(NULL, NULL),
		.results = g_ptr_array_new(),
		.counters = g_ptr_array_new(),
	};
	for (guint i = 0; i < metrics->len; i++)
		g_ptr_array_add(evaluator->results, add_step(evaluator, metrics->pdata[i]));
	return evaluator;
}

void evaluator_destroy(struct evaluator *evaluator)
{
	g_ptr_array_unref(evaluator->steps);
	g_hash_table_unref(evaluator->steps_by_metric);
	g_ptr_array_unref(evaluator->results);
	g_ptr_array_unref(evaluator->counters);
	g_free(evaluator);
}

const GPtrArray *evaluator_counters(const struct evaluator *evaluator)
{
	return evaluator->counters;
}

static void compute(struct step *step)
{
	step->reason = "its formula divides by zero";
	step->is_borrowed = false;
	for (guint i = 0; i < step->metric->operands->len; i++) {
		step->operand_values[i] = step->operands[i]->value;
		step->is_borrowed |= step->operands[i]->is_borrowed;
		if (isnan(step->operand_values[i]))
			step->reason = step->operands[i]->reason;
	}
	step->value = expression_evaluate(step->metric->expression, step->operand_values);
}

/* The driver gives 0 for kernels that it has not patched. NULL if it patches all of them. */
static const char *why_not_patched(const Acu__Launch *launch)
{
	if (launch->unit == ACU__UNIT__GRAPH)
		return "it needs patched code, which a whole graph does not run; see "
		       "--graph-profiling node";
	if (launch->may_overlap)
		return "it needs patched code, which a range with a graph or several streams may "
		       "not run";
	return NULL;
}

static void read_measured(struct step *step, const struct measurement *measurement)
{
	const Acu__Launch *launch = measurement->launch;
	bool is_duration = step->metric->kind == METRIC_DURATION;

	step->value = NAN;
	step->reason = *measurement->missing_reason ? measurement->missing_reason
						    : "the driver gave no value";
	if (step->metric->needs_patched_code && why_not_patched(launch))
		step->reason = why_not_patched(launch);
	else if (is_duration && launch->duration_ns)
		step->value = (double)launch->duration_ns;
	else if (measurement->counters && step->counter != NO_COUNTER)
		step->value = measurement->counters[step->counter];
	step->is_borrowed = measurement->is_borrowed && step->counter != NO_COUNTER &&
			    measurement->is_borrowed[step->counter];
	/* No launch takes no time. */
	if (is_duration && step->value <= 0)
		step->value = NAN;
}

/*
 * A ratio of counters from different passes can pass its maximum, and nothing tells which of them
 * is off or by how much. So the reading goes into the reason, where no formula or rule can use it.
 */
static void check_bounds(struct step *step)
{
	double reading = step->value, maximum = step->maximum ? step->maximum->value : NAN;

	if (isnan(reading) || !(maximum > 0))
		return;

	step->value = CLAMP(reading, 0, maximum);
	if (fabs(reading - step->value) <= ROUNDING * maximum)
		return;
	step->value = NAN;
	g_free(step->own_reason);
	step->reason = step->own_reason =
		g_strdup_printf("%s read %.6g, outside its possible range of 0 to %.6g",
				step->metric->name, reading, maximum);
}

bool evaluator_has_launch_metric(const struct evaluator *evaluator, enum launch_metric wanted)
{
	for (guint i = 0; i < evaluator->steps->len; i++) {
		const struct metric *metric = ((struct step *)evaluator->steps->pdata[i])->metric;

		if (metric->kind == METRIC_LAUNCH && metric->launch_metric == wanted)
			return true;
	}
	return false;
}

static const char *why_no_launch_value(const Acu__Launch *launch, enum launch_metric metric)
{
	if (launch->unit == ACU__UNIT__KERNEL && metric == LAUNCH_SHARED_CONFIG)
		return "the driver tells it only for a launch that is timed without counters";
	if (launch->unit == ACU__UNIT__GRAPH)
		return "a graph has no one launch shape; see --graph-profiling node";
	return launch->unit == ACU__UNIT__RANGE ? "a range has no one launch shape"
						: "the runtime does not tell";
}

void evaluator_run(struct evaluator *evaluator, const struct measurement *measurement,
		   double *values, const char **reasons)
{
	double launch_values[LAUNCH_METRIC_COUNT];

	launch_metrics_compute(measurement->launch, evaluator->limits, launch_values);
	for (guint i = 0; i < evaluator->steps->len; i++) {
		struct step *step = evaluator->steps->pdata[i];

		if (step->metric->kind == METRIC_COMPUTED) {
			compute(step);
		} else if (step->metric->kind == METRIC_CONSTANT) {
			step->value = step->metric->constant;
		} else if (step->metric->kind == METRIC_LAUNCH) {
			double value = launch_values[step->metric->launch_metric];

			step->value = isfinite(value) ? value : NAN;
			step->reason = why_no_launch_value(measurement->launch,
							   step->metric->launch_metric);
		} else {
			read_measured(step, measurement);
		}
		check_bounds(step);
	}
	for (guint i = 0; i < evaluator->results->len; i++) {
		const struct step *step = evaluator->results->pdata[i];

		values[i] = step->value;
		reasons[i] = isnan(step->value) ? step->reason : NULL;
	}
}

bool evaluator_is_borrowed(const struct evaluator *evaluator, size_t place)
{
	const struct step *step = evaluator->results->pdata[place];

	return step->is_borrowed && !isnan(step->value);
}
