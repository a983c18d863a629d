#include "agent/cuda/replay/wait_check.h"

#include "agent/cuda/replay/hazard.h"
#include "proto/support/clock.h"

/* A kernel that has ended by itself on so many streams is trusted on all. */
#define QUEUES_MAX 64

bool wait_check_has_passed(const struct step *step)
{
	const struct rotation *rotation = step->rotation;
	struct step_queue queue = step_queue_of(step);

	if (!rotation || rotation->waits)
		return false;
	for (size_t i = 0; i < rotation->checked_queues.count; i++)
		if (step_queues_match(&rotation->checked_queues.items[i], &queue))
			return true;
	return rotation->checked_queues.count == QUEUES_MAX;
}

/* Holding a waiter up may make it give up, and giving up on a long kernel costs it its counters. */
static int64_t patience_for(const struct context *context, const struct step *step)
{
	if (!step_queue_of(step).stream && !hazard_reaches_host(context, step))
		return STALL_NS;
	return step_is_one_block(step) ? LIKELY_STALL_NS : SUSPICIOUS_DRAIN_NS;
}

struct wait_check wait_check_begin(const struct context *context, struct call *call)
{
	const struct step *step = &call->step;

	call->launch.rotation = step->rotation ? step->rotation->id : 0;
	return (struct wait_check){ step->rotation, step_queue_of(step),
				    patience_for(context, step) };
}

void wait_check_end(struct wait_check *check, struct measurement *measurement, bool is_launched)
{
	struct rotation *rotation = check->rotation;

	check->rotation = NULL;
	if (!rotation || !is_launched)
		return;

	bool has_ended = context_drain_all(measurement->program, check->patience_ns);
	if (!has_ended)
		measurement->expects_blocked_work = measurement->has_met_blocked_work = true;
	if (has_ended && !rotation->waits)
		(void)vector_push(&rotation->checked_queues, check->queue);
	else
		rotation->waits = WAITS_MAX;
}
