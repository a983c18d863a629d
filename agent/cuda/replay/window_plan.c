#include "agent/cuda/replay/window_plan.h"

#include "agent/cuda/counters/device_plan.h"
#include "agent/cuda/replay/hazard.h"
#include "agent/cuda/replay/unused_pointers.h"
#include "agent/cuda/replay/wait_check.h"

/* One block with a pointer to pinned memory is how benchmarks hold a stream back. */
static bool is_likely_to_wait(const struct context *context, const struct step *step)
{
	return step_is_one_block(step) && !hazard_reaches_managed(context, step);
}

static const Acu__DevicePlan *fast_plan_for(const struct rotations *rotations,
					    const struct context *context, const struct step *step)
{
	struct device *device = context->device;

	return context->program->settings->shares_slow_counters && !device->plan->is_device_wide &&
			       device->plan->passes > 1 && !step->graph &&
			       rotations_are_settled(rotations, step->rotation)
		       ? device_plan_of_group(device, ACU__COUNTER_GROUP__FAST_COUNTERS)
		       : NULL;
}

static void plan_host_access(struct measurement_plan *plan, const struct step *step)
{
	const struct context *context = plan->context;
	bool reaches_host = hazard_reaches_host(context, step);
	bool touches_host = step->rotation && step->rotation->touches_host;

	plan->watches_host = !plan->hazard && (reaches_host || touches_host);
	plan->is_likely_to_wait =
		(plan->watches_host || reaches_host) && is_likely_to_wait(context, step);
	if (!plan->watches_host || touches_host || plan->is_likely_to_wait || !step->kernel ||
	    context->device->plan->is_device_wide || hazard_reaches_managed(context, step))
		return;

	uint64_t words = unused_pointers_candidates(context, step);
	if (unused_pointers_include(step->kernel, words))
		plan->watches_host = false;
	else if (!step->kernel->uses_pinned_memory)
		plan->tried_words = words;
}

struct measurement_plan window_plan_make(struct rotations *rotations, struct context *context,
					 struct step *step)
{
	struct measurement_plan plan = { context, step->graph ? COUNT_USER_RANGES : COUNT_KERNELS,
					 .own_run = OWN_RUN_UNDISTURBED };
	bool wants_replay = measurement_wants_replay(context);

	step->context = context->handle;
	step->thread = pthread_self();
	if ((wants_replay || context->device->plan->passes > 1) &&
	    context->program->settings->replay_mode != ACU__SETTINGS__REPLAY_MODE__APPLICATION)
		step->rotation = rotations_find(rotations, context, step);
	plan.fast_plan = fast_plan_for(rotations, context, step);
	if (context->program->settings->replay_mode != ACU__SETTINGS__REPLAY_MODE__KERNEL)
		return plan;
	if (wants_replay) {
		plan.hazard = hazard_of_step(context, step);
		if (!plan.hazard && step->rotation)
			plan.hazard = step->rotation->hazard;
		plan_host_access(&plan, step);
	}
	/* Counters would hold its call up until it has finished. */
	if (plan.is_likely_to_wait || wait_check_is_needed(context, step))
		plan.own_run = OWN_RUN_NEVER_COUNTED;
	return plan;
}
