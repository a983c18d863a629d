/* A device in a session: its metrics, and the passes that measure them. */
#pragma once

#include "daemon/user/devices/series_plan.h"
#include "sampling.pb-c.h"

/* What decides the route to a device's counters. */
struct route_question {
	const struct backend_setup *usable;
	const Acu__DeviceReport *report;
	Acu__Settings__CounterAccess access;
	/* What the supervisor said of the device, if route_needs_inspection(). */
	const Acu__SamplingAnswer *inspection;
};

bool route_needs_inspection(const struct route_question *question);

/* Which source passes a device gets. */
struct source_plan {
	/* If false, its launches have no source counters, and need no reason. */
	bool is_made;
	/* NULL where the pass is planned. These last. */
	const char *why_no_counts;
	const char *why_no_warp_samples;
};

bool source_plan_counts(const struct source_plan *plan);

bool source_plan_samples_warps(const struct source_plan *plan);

#define WHY_NONE_NEEDED "these metrics need none of its counters"

struct device {
	uint32_t id;
	unsigned index;
	/* By --devices. Such a device has no counters. */
	bool is_excluded;
	/* From the time that the supervisor first sees a client of MPS there. */
	bool is_under_mps;
	const struct backend *backend;
	Acu__DeviceReport *report;
	struct unit_limits limits;
	/* Either a source, or why there is none. */
	struct counter_source *counters;
	char *why_no_counters;
	struct resolver *resolver;
	/* Of struct metric. A kernel record has one value for each available one. */
	GPtrArray *available;
	GPtrArray *unavailable;
	struct evaluator *evaluator;
	/* Its counters may include the back end's two of cycles, for repeats. */
	bool scales_by_cycles;
	/* A metric comes from the kernels' records, which counted launches do not leave. */
	bool needs_records;
	struct pass_plan plan;
	/* By Acu__CounterGroup; see device_plan_group(). */
	struct {
		bool is_tried;
		struct pass_plan plan;
	} groups[ACU__COUNTER_GROUP__GUARD_COUNTER + 1];
	struct source_plan source;
	/* NULL if no series are asked for. */
	struct series_plan *series;
};

/* Never fails: what cannot be measured becomes unavailable. `request` must outlive the device. */
struct device *device_create(const struct route_question *route, struct device_place place,
			     const Acu__SessionRequest *request);
void device_destroy(struct device *device);

bool device_is_excluded(const Acu__SessionRequest *request, struct device_place place);

/* The fast counters or the guard, planned when first asked for. It may have no passes. */
const struct pass_plan *device_plan_group(struct device *device, Acu__CounterGroup group);

/* It has no passes unless device_plan_group() has planned some. */
static inline const struct pass_plan *device_fast_plan(const struct device *device)
{
	return &device->groups[ACU__COUNTER_GROUP__FAST_COUNTERS].plan;
}

unsigned device_series_passes(const struct device *device);

/* "context", "device", "live", "process" or "none". */
const char *device_route(const struct device *device);

/* Under application replay: one for each pass, then one to sample and one to count. */
unsigned device_runs_needed(const struct device *device);

/* Whether the counter is over the elapsed cycles of the compute units. */
bool counter_is_per_unit_cycle(const char *name);

/* From the values of its counters, which may be NULL. NaN and 0 if they do not tell. */
double device_counter_value(const struct device *device, const double *counters, const char *name);
uint64_t device_duration_ns(const struct device *device, const double *counters);

/* Whether another process's report describes this device, with the same access to it. */
bool device_matches(const struct device *device, const Acu__DeviceReport *report);
