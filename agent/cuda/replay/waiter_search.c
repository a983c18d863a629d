#include "agent/cuda/replay/waiter_search.h"

#include "proto/support/clock.h"

/* By itself, no kernel that does not wait takes this much longer than its whole window did. */
#define SLOWDOWN_MAX 2
#define SLACK_NS (50 * NS_PER_MS)

bool waiter_search_is_needed(const struct call_log *log)
{
	struct step_queue first = { 0 };
	bool has_launched = false;

	for (const struct step *step = log->steps.items; step < log->steps.items + log->steps.count;
	     step++) {
		struct step_queue queue = step_queue_of(step);

		if (has_launched && step_is_work(step) && !step_queues_match(&queue, &first))
			return true;
		if (!has_launched && (has_launched = call_launches(step->kind)))
			first = queue;
	}
	return false;
}

/* Returns the step up to which the log has been issued, or SIZE_MAX if that failed. */
static size_t issue_one_by_one(struct measurement *measurement, CUevent done, int64_t age_ns,
			       size_t *place)
{
	const struct call_log *log = &measurement->log;

	for (size_t i = 0; i < log->steps.count; i++) {
		const struct step *step = &log->steps.items[i];

		if (!call_log_issue(log, i, i + 1) || api.cuEventRecord(done, step->config.hStream))
			return SIZE_MAX;
		if (!call_launches(step->kind)) {
			if (api.cuEventSynchronize(done))
				return SIZE_MAX;
			continue;
		}

		const struct watched_work work = { measurement->launches.items[*place].function,
						   .unit = step->kernel ? ACU__UNIT__KERNEL
									: ACU__UNIT__GRAPH };
		watchdog_arm(&measurement->watchdog, work, age_ns);
		if (!context_await_event(done, SLOWDOWN_MAX * age_ns + SLACK_NS))
			return i + 1;
		++*place;
	}
	return log->steps.count;
}

size_t waiter_search_run(struct measurement *measurement, int64_t age_ns)
{
	size_t place = 0, issued = SIZE_MAX;
	CUevent done;

	if (snapshot_rewind(&measurement->snapshot) &&
	    !api.cuEventCreate(&done, CU_EVENT_DISABLE_TIMING)) {
		issued = issue_one_by_one(measurement, done, age_ns, &place);
		api.cuEventDestroy(done);
	}

	bool is_issued = issued != SIZE_MAX &&
			 call_log_issue(&measurement->log, issued, measurement->log.steps.count);
	if (api.cuCtxSynchronize() || !is_issued)
		measurement_spoil(measurement, REASON_REPLAY_FAILED);
	watchdog_disarm(&measurement->watchdog);
	return place;
}
