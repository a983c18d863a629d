#include "agent/cuda/replay/window_outcome.h"

#include "agent/cuda/replay/rotation.h"
#include "agent/cuda/replay/spans.h"
#include "agent/cuda/replay/unused_pointers.h"
#include "agent/cuda/replay/waiter_search.h"

/* Declares `rotation`, once for each launch that has one. */
#define EACH_ROTATION(measurement)                                                           \
	for (size_t i = 0; i < (measurement)->log.steps.count; i++)                          \
		for (struct rotation *rotation = (measurement)->log.steps.items[i].rotation; \
		     rotation; rotation = NULL)

/*
 * The guard does not tell which launch used host memory. Those that were never cleared share the
 * blame, and later windows take half as many of them at a time. True once only one is left.
 */
static bool blame_for_host_access(const struct measurement *measurement)
{
	bool are_all_cleared = true;
	unsigned count = 0;

	EACH_ROTATION (measurement) {
		are_all_cleared &= rotation->has_spared_host;
		rotation->suspects = 0;
	}
	EACH_ROTATION (measurement) {
		rotation->has_spared_host &= !are_all_cleared;
		count += !rotation->has_spared_host && !rotation->suspects;
		rotation->suspects = !rotation->has_spared_host;
	}
	EACH_ROTATION (measurement) {
		rotation->touches_host |= rotation->suspects && count == 1;
		rotation->suspects = rotation->suspects ? count : 0;
	}
	return count == 1;
}

static void learn_from_proof(void *owner)
{
	struct window_outcome *outcome = owner;
	const struct measurement *measurement = outcome->measurement;
	enum reason why = measurement->missing_reason;

	if (measurement->plan.tried_words && measurement->outlook != OUTLOOK_SPOILT)
		unused_pointers_end_trial(&measurement->log, measurement->plan.tried_words,
					  measurement->has_spared_host);
	else if (why == REASON_USED_HOST)
		unused_pointers_forget(&measurement->log);
	/* A driver may make a copy with a kernel of its own, which the guard would count. */
	if (why == REASON_USED_HOST && outcome->has_host_copies)
		outcome->blames_host_copies = true;
	else if (why == REASON_USED_HOST)
		outcome->blames_host_copies &= !blame_for_host_access(measurement);
	EACH_ROTATION (measurement) {
		if (measurement->has_spared_host) {
			rotation->has_spared_host = true;
			rotation->suspects = 0;
		}
		if (why != REASON_USED_HOST || rotation->touches_host)
			rotation_note_outcome(rotation, measurement->serial, why);
		rotation->touches_host |=
			why && snapshot_needs_prompt_proof(&measurement->snapshot);
	}
}

/* The window's age, which may be mostly the host's time, stands in if a launch has none. */
static int64_t time_of_work(const struct window_outcome *outcome)
{
	const struct measurement *measurement = outcome->measurement;
	int64_t sum_ns = 0;

	for (size_t i = 0; i < measurement->launches.count; i++) {
		if (!measurement->launches.items[i].undisturbed_ns)
			return outcome->age_ns;
		sum_ns += (int64_t)measurement->launches.items[i].undisturbed_ns;
	}
	return sum_ns;
}

static bool has_profiled_launch(const struct measurement *measurement)
{
	for (size_t i = 0; i < measurement->launches.count; i++)
		if (measurement->launches.items[i].is_profiled)
			return true;
	return false;
}

/* Returns the place of the first launch that cannot be replayed by itself. */
static size_t prepare_replay(const struct window_outcome *outcome)
{
	struct measurement *measurement = outcome->measurement;
	bool needs_search = waiter_search_is_needed(&measurement->log);
	/* Counters that were idle in the run may yet serve the passes. */
	bool may_serve = measurement->counters.context && !measurement->is_guarded && !needs_search;
	enum reason why =
		may_serve ? NO_REASON
			  : counters_pause(&measurement->counters, measurement->plan.context);

	if (why)
		measurement_spoil(measurement, why);
	else if (!(needs_search ? call_log_prepare : call_log_stage)(&measurement->log))
		measurement_give_up(measurement, REASON_NO_ROOM_FOR_LOG);
	else if (needs_search)
		return waiter_search_run(measurement, outcome->age_ns);
	return measurement->launches.count;
}

static enum reason make_passes(void *owner)
{
	struct window_outcome *outcome = owner;
	struct measurement *measurement = outcome->measurement;
	size_t count = measurement->launches.count;
	enum reason why = NO_REASON;

	if (!has_profiled_launch(measurement))
		return NO_REASON;

	const struct spans_request request = { prepare_replay(outcome), outcome->age_ns,
					       outcome->has_nodes };
	if (!measurement_will_replay(measurement))
		return NO_REASON;
	if (request.launch_end == count || snapshot_saves_all(&measurement->snapshot))
		why = spans_replay(measurement, request);
	outcome->mean_launch_ns = time_of_work(outcome) / (int64_t)count;
	if (request.launch_end < count) {
		size_t step = measurement->launches.items[request.launch_end].step;

		if (measurement->log.steps.items[step].rotation)
			measurement->log.steps.items[step].rotation->waits++;
		measurement_give_up(measurement, REASON_WAITS_FOR_LATER);
	}
	return why;
}

void window_outcome_close(struct window_outcome *outcome)
{
	measurement_close(outcome->measurement,
			  &(struct replay){ outcome, learn_from_proof, make_passes });
}
