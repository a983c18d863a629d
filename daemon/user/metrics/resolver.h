/* Works out what each metric name means on one device. */
#pragma once

#include "daemon/user/metrics/launch_metrics.h"
#include "proto/text/expression.h"

/* The duration of a launch by whichever means measured it. */
#define DURATION_METRIC "timer__duration"

enum metric_kind {
	METRIC_UNAVAILABLE,
	METRIC_DURATION,
	METRIC_LAUNCH,
	METRIC_CONSTANT,
	METRIC_COUNTER,
	METRIC_COMPUTED,
};

/* Owned by the resolver, as are its strings. */
struct metric {
	const char *name;
	enum metric_kind kind;
	const char *type;
	const char *unit;
	const char *description;
	const char *approximate;

	/* METRIC_UNAVAILABLE. A mistake is a name or definition that no device would accept. */
	const char *why_unavailable;
	bool is_mistake;
	/* What is missing is a limit or an attribute of the device, not a counter. */
	bool needs_device;
	/* Its counter exists, but not in one plan with the others. */
	bool is_withdrawn;
	const char *missing_operand;
	enum launch_metric launch_metric;
	double constant;
	/* METRIC_COUNTER: as in struct counter_description. */
	bool needs_patched_code;
	/*
	 * The greatest value that is possible, or NULL. With one, none below 0 is possible either.
	 */
	const struct metric *maximum;
	/* METRIC_COMPUTED */
	const char *formula;
	struct expression *expression;
	GPtrArray *operands;
};

/* All of it must outlive the resolver. */
struct resolver_inputs {
	Acu__MetricDefinition *const *definitions;
	size_t definition_count;
	const Acu__DeviceReport *device;
	const struct unit_limits *limits;
	const char *duration_counter;
	/* Either a source, or why there is none. */
	struct counter_source *counters;
	const char *why_no_counters;
};

struct resolver *resolver_create(const struct resolver_inputs *inputs);
void resolver_destroy(struct resolver *resolver);

/* Never NULL. The same name gives the same metric. */
const struct metric *resolver_find(struct resolver *resolver, const char *name);

/* NULL if the catalogue lacks it. */
const struct metric *resolver_find_optional(struct resolver *resolver, const char *name);

/* The column borrows the metric's strings. For g_free(). */
Acu__Column *metric_to_column(const struct metric *metric);
