#include "agent/cuda/replay/undisturbed.h"

#include "agent/cuda/counters/device_plan.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"
#include "proto/support/clock.h"

/* A window of so few launches is replayed without another start. More room would slow this one. */
#define IDLE_CAPACITY 8
/* After so many launches of known kernels, the counters are returned. A tuner warms up longer. */
#define LOOP_LAUNCHES 64
/* Returning them waits for the GPU, whose work may be waiting for the program. */
#define RETURN_DRAIN_NS (20 * NS_PER_MS)
/* In longer arguments, an address of pinned memory is mostly stack litter in the padding. */
#define WAITER_ARGUMENT_BYTES_MAX 128

static enum reason start_guard(struct measurement *measurement, enum sampler_use sampler)
{
	struct counters *counters = &measurement->counters;
	struct context *context = measurement->plan.context;
	const Acu__DevicePlan *plan =
		device_plan_of_group(context->device, ACU__COUNTER_GROUP__GUARD_COUNTER);
	enum reason why = counters_acquire(
		counters, context,
		(struct counter_setup){ plan ? plan : context->device->plan, COUNT_USER_RANGES, 1,
					.sampler = sampler });

	if (why)
		return why;
	measurement->is_guarded = counters_rewind_to(counters, 0) && counters_start_pass(counters);
	return measurement->is_guarded ? NO_REASON
				       : counters_refusal_or(counters, REASON_START_FAILED);
}

/*
 * The warp sampler is enabled only along with the counters: a launch under it can crash the program
 * while another process has them.
 */
static enum reason start_idle(struct measurement *measurement, struct context *context,
			      enum counted counted, enum sampler_use sampler)
{
	unsigned most = measurement_capacity(measurement, counted);

	return counters_acquire(&measurement->counters, context,
				(struct counter_setup){ context->device->plan, counted,
							most < IDLE_CAPACITY ? most : IDLE_CAPACITY,
							.sampler = sampler });
}

static bool has_sampler(const struct measurement *measurement)
{
	return measurement->counters.setup.sampler == SAMPLER_IDLE;
}

static bool is_new(const struct measurement *measurement, const struct step *step)
{
	const struct kernel *kernel = step->kernel;

	/* A graph may have been updated to hold other kernels. */
	return measurement->plan.context->device->plan->samples_warps &&
	       (!kernel || (!kernel->is_known_to_sampler && filter_may_accept(kernel->function)));
}

enum reason undisturbed_begin(struct measurement *measurement, const struct step *first)
{
	const struct measurement_plan *plan = &measurement->plan;
	const Acu__DevicePlan *passes = plan->context->device->plan;
	bool may_hold = !plan->is_likely_to_wait ||
			first->kernel->parameter_bytes > WAITER_ARGUMENT_BYTES_MAX;
	enum sampler_use sampler = passes->samples_warps && may_hold ? SAMPLER_IDLE : SAMPLER_OFF;
	/* A tick may replay this run, and must not add exit handlers that could run beside it. */
	bool is_first_start = !measurement->program->has_started_counters &&
			      !passes->is_device_wide && !plan->watches_host;
	enum reason why = NO_REASON;

	if (snapshot_needs_guard(&measurement->snapshot) || plan->tried_words)
		why = start_guard(measurement, sampler);
	else if (is_first_start ||
		 (sampler && (is_new(measurement, first) || !measurement->is_in_loop)))
		why = start_idle(measurement, plan->context, plan->counted, sampler);
	else
		counters_release(&measurement->counters);
	return why;
}

/* One range around the whole run keeps its kernels concurrent and its calls quick. */
enum reason undisturbed_open_guard(struct measurement *measurement)
{
	return !measurement->is_guarded || counters_push_range(&measurement->counters, 0)
		       ? NO_REASON
		       : counters_refusal_or(&measurement->counters, REASON_START_FAILED);
}

bool undisturbed_lacks_sampler(const struct measurement *measurement, const struct step *step)
{
	return is_new(measurement, step) && !has_sampler(measurement) && !measurement->is_guarded;
}

void undisturbed_enable_sampler(struct measurement *measurement, struct context *context,
				enum counted counted)
{
	if (!context_enter(context->handle))
		return;
	start_idle(measurement, context, counted, SAMPLER_IDLE);
	context_leave();
}

void undisturbed_begin_launch(struct measurement *measurement, const struct step *step)
{
	if (is_new(measurement, step)) {
		measurement->known_launches = 0;
		measurement->is_in_loop = false;
	} else if (++measurement->known_launches % LOOP_LAUNCHES == 0 && !measurement->is_guarded &&
		   measurement->counters.context &&
		   context_try_drain(measurement->program, RETURN_DRAIN_NS)) {
		counters_release(&measurement->counters);
		measurement->is_in_loop = true;
	}
}

void undisturbed_end_launch(const struct measurement *measurement, const struct step *step)
{
	if (step->kernel && has_sampler(measurement))
		step->kernel->is_known_to_sampler = true;
}

bool undisturbed_stop_guard(struct measurement *measurement)
{
	bool is_popped = counters_pop_range(&measurement->counters);

	return counters_stop_pass(&measurement->counters, true, 1) && is_popped;
}

/* Returns -1 if the worker does not answer. */
static ssize_t count_host_accesses(Acu__HostAccessCheck *check)
{
	Acu__WorkerReply *reply =
		link_call(AGENT_MESSAGE(HOST_ACCESS_CHECK, host_access_check, check));
	ssize_t count = reply && reply->kind_case == ACU__WORKER_REPLY__KIND_HOST_ACCESS
				? (ssize_t)reply->host_access->n_ranges
				: -1;

	message_free(reply);
	return count;
}

bool undisturbed_spared_host(struct measurement *measurement)
{
	Acu__HostAccessCheck check = ACU__HOST_ACCESS_CHECK__INIT;

	check.is_one_range = true;
	if (!counters_send(&measurement->counters, 1))
		return false;
	measurement->has_spared_host = count_host_accesses(&check) == 0;
	return measurement->has_spared_host;
}

bool undisturbed_replay_touched_host(void)
{
	Acu__HostAccessCheck check = ACU__HOST_ACCESS_CHECK__INIT;

	check.is_of_replay = true;
	return count_host_accesses(&check) > 0;
}
