#include "agent/cuda/replay/passes.h"

#include "agent/cuda/activity/kernel_times.h"
#include "agent/cuda/kernels/cache.h"
#include "agent/link/link.h"

/* Code that is patched for counting can be this much slower. */
#define PATCHED_SLOWDOWN 20

static bool flushes_caches(const struct measurement *measurement)
{
	return measurement->program->settings->flush_caches;
}

/* Even unasked, or write-backs of the snapshot would count as the first launch's. */
static bool evict_caches(const struct measurement *measurement)
{
	return cache_evict(measurement->plan.context) || !flushes_caches(measurement);
}

static bool issue_pass(struct measurement *measurement, const struct pass_work *work, bool is_first,
		       size_t count)
{
	if (!link_is_up() || !snapshot_rewind(&measurement->snapshot) || !evict_caches(measurement))
		return false;
	if (work->lead_in && (!work->lead_in(work->owner) ||
			      (flushes_caches(measurement) && !evict_caches(measurement))))
		return false;
	if (!counters_start_pass(&measurement->counters))
		return false;

	bool is_issued = work->issue(work->owner);
	bool is_stopped = counters_stop_pass(&measurement->counters, is_first, count);
	return is_issued && (!work->lead_out || work->lead_out(work->owner)) && is_stopped;
}

static bool make_pass(struct measurement *measurement, const struct pass_work *work, bool is_first,
		      size_t count)
{
	bool is_made = issue_pass(measurement, work, is_first, count);

	if (!is_made) {
		api.cuCtxSynchronize();
		measurement->must_release = true;
	}
	watchdog_disarm(&measurement->watchdog);
	return is_made;
}

/* The launches ran one after the other, so their kernels began in the same order. */
static void assign_times(struct measurement *measurement, const struct kernel_times *times,
			 size_t count)
{
	const struct kernel_time *next = times->times.items;
	struct measured_launch *launches = measurement->launches.items;
	size_t expected = 0;

	for (size_t i = 0; i < count; i++)
		expected += step_kernel_count(&measurement->log.steps.items[launches[i].step]);
	for (size_t i = 0; i < count && expected == times->times.count; i++) {
		const struct step *step = &measurement->log.steps.items[launches[i].step];
		const struct kernel_time *first = next;

		for (unsigned left = step_kernel_count(step); left; left--, next++)
			if (next->end_ns - first->start_ns > launches[i].undisturbed_ns)
				launches[i].undisturbed_ns = next->end_ns - first->start_ns;
		if (step->kernel)
			launches[i].shared_config_bytes = first->shared_config_bytes;
	}
}

void passes_time(struct measurement *measurement, const struct pass_work *work, size_t count)
{
	struct kernel_times times;

	if (!snapshot_rewind(&measurement->snapshot) || !evict_caches(measurement)) {
		measurement_spoil(measurement, REASON_REPLAY_FAILED);
		return;
	}
	if (!kernel_times_begin(&times, measurement->program))
		return;

	bool is_issued = (!work->lead_in || work->lead_in(work->owner)) && work->issue(work->owner);
	bool has_finished = !api.cuCtxSynchronize() && is_issued;
	if (kernel_times_end(&times) && has_finished)
		assign_times(measurement, &times, count);
	free(times.times.items);
	if (!has_finished || (work->lead_out && !work->lead_out(work->owner)))
		measurement_spoil(measurement, REASON_REPLAY_FAILED);
	watchdog_disarm(&measurement->watchdog);
}

bool passes_run_uncounted(struct measurement *measurement, const struct pass_work *work)
{
	bool is_run = link_is_up() && snapshot_rewind(&measurement->snapshot) &&
		      evict_caches(measurement) && work->lead_in(work->owner) &&
		      work->issue(work->owner) && (!work->lead_out || work->lead_out(work->owner));

	is_run = !api.cuCtxSynchronize() && is_run;
	watchdog_disarm(&measurement->watchdog);
	return is_run;
}

bool passes_can_leave_out(const struct measurement *measurement)
{
	return measurement->plan.context->device->plan->is_device_wide ||
	       measurement->counters.setup.is_selective;
}

static bool is_left_out(const struct measurement *measurement, size_t place)
{
	return passes_can_leave_out(measurement) && !measurement->launches.items[place].is_wanted;
}

static void send_span(struct measurement *measurement, Acu__Span span)
{
	span.n_is_left_out = passes_can_leave_out(measurement) ? span.count : 0;
	if (span.n_is_left_out &&
	    !(span.is_left_out = calloc(span.n_is_left_out, sizeof(*span.is_left_out)))) {
		measurement_spoil(measurement, REASON_NO_HOST_MEMORY);
		return;
	}
	for (size_t i = 0; i < span.n_is_left_out; i++)
		span.is_left_out[i] = is_left_out(measurement, span.first + i);
	link_send(AGENT_MESSAGE(SPAN, span, &span));
	free(span.is_left_out);
}

void passes_count(struct measurement *measurement, const struct pass_work *work, size_t first,
		  size_t count)
{
	struct counters *counters = &measurement->counters;
	const Acu__DevicePlan *plan = counters->setup.plan;
	Acu__Span span = ACU__SPAN__INIT;
	size_t counted = 0;

	span.first = first;
	span.count = count;
	for (size_t i = first; i < first + count; i++)
		counted += !is_left_out(measurement, i);
	if (plan != counters->context->device->plan)
		span.group = ACU__COUNTER_GROUP__FAST_COUNTERS;
	if (counters_rewind_to(counters, 0))
		while (span.passes < plan->passes &&
		       make_pass(measurement, work, !span.passes, counted))
			span.passes++;
	if (span.passes < plan->passes) {
		measurement_spoil(measurement, REASON_REPLAY_FAILED);
		/* A pass that acud withholds takes nothing from those before it. */
		if (!span.passes || !counters->is_refused_by_daemon)
			return;
	}
	if (counters_send(counters, counted))
		send_span(measurement, span);
	else
		measurement_spoil(measurement, REASON_MISCOUNTED);
}

static bool make_source_pass(struct measurement *measurement, const struct pass_work *work,
			     Acu__SourcePass pass)
{
	counters_choose(&measurement->counters, pass);
	watchdog_expect_slowdown(&measurement->watchdog,
				 pass == ACU__SOURCE_PASS__COUNT_INSTRUCTIONS ? PATCHED_SLOWDOWN
									      : 1);

	bool is_made = make_pass(measurement, work, false, 0);
	counters_choose(&measurement->counters, ACU__SOURCE_PASS__NO_SOURCE_PASS);
	watchdog_expect_slowdown(&measurement->watchdog, 1);
	return is_made;
}

enum reason passes_read_source(struct measurement *measurement, const struct pass_work *work,
			       enum reason why_no_counts)
{
	const struct device *device = measurement->plan.context->device;
	struct warp_intervals *intervals = &measurement->counters.source.intervals;
	enum reason why = device->plan->counts_instructions ? why_no_counts : NO_REASON;
	bool is_well = true;

	/* Counting goes first, so that the worker has the durations when sampling needs them. */
	if (device->plan->counts_instructions && !why &&
	    !make_source_pass(measurement, work, ACU__SOURCE_PASS__COUNT_INSTRUCTIONS))
		why = REASON_PATCHED_RUN_FAILED;
	if (device->plan->samples_warps)
		warp_intervals_begin(intervals, device);
	for (size_t i = 0; i < measurement->launches.count; i++)
		if (!measurement->launches.items[i].is_wanted)
			warp_intervals_leave_out(intervals, i);
	while (warp_intervals_advance(intervals))
		is_well = is_well &&
			  make_source_pass(measurement, work, ACU__SOURCE_PASS__SAMPLE_WARPS);
	return is_well ? why : REASON_REPLAY_FAILED;
}
