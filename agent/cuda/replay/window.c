#include "agent/cuda/replay/window.h"

#include "agent/base/exit.h"
#include "agent/cuda/replay/hazard.h"
#include "agent/cuda/replay/undisturbed.h"
#include "agent/cuda/replay/unused_pointers.h"
#include "agent/cuda/replay/window_outcome.h"
#include "agent/cuda/replay/window_plan.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"
#include "agent/session/window_launches.h"
#include "proto/support/clock.h"

#define STEPS_MAX 32768
#define UPLOAD_BYTES_MAX (256UL << 20)
/* Each span of a window runs the work before it again, so there are few, and of short work. */
#define SPANS_MAX 8
#define WORK_OF_SPANS_NS (250 * NS_PER_MS)
/* Another window costs about as much as this many launches in this one. */
#define UNPROFILED_IN_RECORDED_MAX 256
#define UNPROFILED_IN_COUNTED_MAX 16
#define LAUNCHES_PER_MARKER 16
/* What a launch may come to cost in one pass. */
#define LAUNCH_IN_PASS_NS (1200 * NS_PER_US)

#define IDLE_WINDOW_NS (500 * NS_PER_MS)
/* Keeps others from waiting long for the lease, and the user for progress. */
#define OLD_WINDOW_NS (10 * NS_PER_SECOND)

/* Enough to see that the GPU is idle already. */
#define IDLE_CHECK_NS (200 * NS_PER_US)

static const Acu__Settings *settings_of(const struct window *window)
{
	return window->measurement->program->settings;
}

static bool is_one_of_several_runs(const struct window *window)
{
	return settings_of(window)->replay_mode == ACU__SETTINGS__REPLAY_MODE__APPLICATION;
}

static size_t launches_max(const struct window *window)
{
	const struct measurement *measurement = window->measurement;
	size_t span = measurement_capacity(measurement, measurement->plan.counted);
	size_t spans =
		window->mean_launch_ns ? WORK_OF_SPANS_NS / window->mean_launch_ns / span : 1;

	if (window->state == WINDOW_COUNTED)
		return measurement->counters.capacity;
	return span * (spans < 1 ? 1 : spans > SPANS_MAX ? SPANS_MAX : spans);
}

static bool would_overrun_time_budget(const struct window *window)
{
	const struct measurement *measurement = window->measurement;
	size_t launch_passes =
		measurement->launches.count * measurement->plan.context->device->plan->passes;

	return window->state == WINDOW_RECORDED && settings_of(window)->filter->time_budget_ms &&
	       !filter_is_spent(0) && filter_is_spent((int64_t)launch_passes * LAUNCH_IN_PASS_NS);
}

static bool is_old(const struct window *window)
{
	return clock_now_ns() - window->opened_ns > OLD_WINDOW_NS ||
	       window->measurement->are_counters_due;
}

static bool can_take(struct window *window, const struct step *step)
{
	struct measurement *measurement = window->measurement;

	if (window->state == WINDOW_RECORDED)
		return call_log_reserve(&measurement->log, STEPS_MAX) &&
		       (!step_is_work(step) ||
			snapshot_extend(&measurement->snapshot, step, false));
	if (window->has_made_way && api.cuCtxSynchronize())
		return false;
	window->has_made_way = false;
	return true;
}

static bool await_work(const struct window *window, int64_t stall_ns)
{
	for (size_t i = 0; i < window->markers.count; i++)
		if (!context_await_event(window->markers.items[i], stall_ns))
			return false;
	return context_drain_all(window->measurement->program, stall_ns);
}

/* False if the window has to close for that. Work that may be waiting for the launch is not waited
 * for. */
static bool prepare_sampler(struct window *window, const struct step *step)
{
	struct measurement *measurement = window->measurement;

	if (!undisturbed_lacks_sampler(measurement, step) || measurement->expects_blocked_work)
		return true;
	if (!await_work(window, SUSPICIOUS_DRAIN_NS)) {
		measurement->expects_blocked_work = true;
		return true;
	}
	if (!call_lock_is_quiet(&measurement->program->lock))
		return false;
	undisturbed_enable_sampler(measurement, measurement->plan.context,
				   measurement->plan.counted);
	return true;
}

static bool has_room_for_suspect(const struct window *window, const struct rotation *rotation)
{
	return !rotation || !rotation->suspects ||
	       rotation->suspect_window == window->measurement->serial ||
	       window->suspects < (rotation->suspects + 1) / 2;
}

static bool can_take_launch(struct window *window, const struct measurement_plan *plan,
			    const struct step *step)
{
	struct measurement *measurement = window->measurement;

	return window_is_open(window) && measurement->plan.context == plan->context &&
	       measurement->plan.counted == plan->counted && !plan->is_likely_to_wait &&
	       (window->state == WINDOW_COUNTED
			? plan->own_run != OWN_RUN_NEVER_COUNTED
			: !plan->watches_host && has_room_for_suspect(window, step->rotation)) &&
	       measurement->launches.count < launches_max(window) && !is_old(window) &&
	       !would_overrun_time_budget(window) && measurement_reserve_launch(measurement) &&
	       can_take(window, step) &&
	       (window->state == WINDOW_COUNTED || prepare_sampler(window, step));
}

static bool suits_pass(const struct window *window, const struct measurement_plan *plan,
		       const struct step *step)
{
	const struct measurement *measurement = window->measurement;

	if (window->state != WINDOW_COUNTED || is_one_of_several_runs(window) ||
	    measurement->plan.context->device->plan->passes == 1)
		return true;
	return plan->fast_plan == measurement->plan.fast_plan &&
	       (plan->fast_plan ||
		rotation_suits(step->rotation, measurement->serial, measurement->pass));
}

static enum reason reopen(struct window *window, struct measurement_plan plan,
			  const struct step *first)
{
	struct measurement *measurement = window->measurement;
	enum reason why;

	window_close(window);
	if ((why = measurement_why_impossible(measurement->program)))
		return why;
	if ((why = measurement_open(measurement, plan, first)))
		return why;
	window->state =
		measurement->plan.own_run == OWN_RUN_COUNTED ? WINDOW_COUNTED : WINDOW_RECORDED;
	window->opened_ns = window->last_used_ns = clock_now_ns();
	window->has_made_way = window->has_nodes = window->has_untold_launches = false;
	window->has_host_copies = false;
	window->suspects = 0;
	return NO_REASON;
}

static void add_marker(struct window *window)
{
	CUevent event;

	if (!vector_reserve(&window->markers) || api.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING))
		return;
	api.cuCtxRecordEvent(window->measurement->plan.context->handle, event);
	window->markers.items[window->markers.count++] = event;
}

static bool begin_recorded_launch(struct window *window, const struct call *call)
{
	struct measurement *measurement = window->measurement;
	struct rotation *rotation = call->step.rotation;

	undisturbed_begin_launch(measurement, &call->step);
	if (rotation && rotation->suspects && rotation->suspect_window != measurement->serial) {
		rotation->suspect_window = measurement->serial;
		window->suspects++;
	}
	if (measurement->launches.count % LAUNCHES_PER_MARKER == LAUNCHES_PER_MARKER - 1)
		add_marker(window);
	return call_log_reserve(&measurement->log, STEPS_MAX);
}

static void begin_counted_launch(struct window *window, const struct call *call)
{
	struct measurement *measurement = window->measurement;
	const struct step *step = &call->step;

	watchdog_arm(&measurement->watchdog,
		     (struct watched_work){ call->launch.function,
					    step->graph ? ACU__UNIT__GRAPH : ACU__UNIT__KERNEL,
					    .is_own = true },
		     0);
	/* Otherwise a graph's first launch would count the time that the upload takes. */
	if (step->graph)
		api.cuGraphUpload(step->graph, step->config.hStream);
	if (!(step->graph ? counters_push_range(&measurement->counters, measurement->launches.count)
			  : counters_mark_kernel(&measurement->counters, KERNEL_BEGINS)))
		measurement_spoil(measurement, REASON_START_FAILED);
}

static bool begin_launch(struct window *window, const struct call *call)
{
	window->last_used_ns = clock_now_ns();
	if (window->state == WINDOW_RECORDED)
		return begin_recorded_launch(window, call);
	begin_counted_launch(window, call);
	return true;
}

static bool is_known_to_wait(const struct step *step)
{
	return step->rotation && step->rotation->waits >= WAITS_MAX;
}

enum reason window_admit_launch(struct window *window, struct context *context, struct call *call)
{
	struct measurement *measurement = window->measurement;
	struct step *step = &call->step;
	struct measurement_plan plan = window_plan_make(&window->rotations, context, step);
	uint64_t serial = measurement->serial;
	enum reason why = NO_REASON;

	/* Later launches are replayed too, since every change of way restarts the counters. */
	if (plan.own_run == OWN_RUN_NEVER_COUNTED && !measurement_wants_replay(context)) {
		context->device->has_polling_kernel = true;
		plan = window_plan_make(&window->rotations, context, step);
	}
	if (is_known_to_wait(step)) {
		window_close(window);
		why = REASON_KNOWN_TO_WAIT;
	} else if (measurement->plan.hazard != plan.hazard || !suits_pass(window, &plan, step) ||
		   !can_take_launch(window, &plan, step)) {
		why = reopen(window, plan, step);
	}
	if (why && (plan.is_likely_to_wait || is_known_to_wait(step)))
		measurement_note_blocked_work(measurement);
	else if (why && plan.own_run == OWN_RUN_NEVER_COUNTED && measurement->serial != serial &&
		 why == measurement->missing_reason)
		window->check = wait_check_begin(context, call, why);
	if (why)
		return why;
	return begin_launch(window, call) ? NO_REASON : REASON_NO_HOST_MEMORY;
}

bool window_admit_unprofiled(struct window *window, struct context *context, struct call *call)
{
	const struct measurement_plan plan =
		window_plan_make(&window->rotations, context, &call->step);
	bool is_recorded = window->state == WINDOW_RECORDED;
	unsigned most = is_recorded && !filter_is_spent(0) ? UNPROFILED_IN_RECORDED_MAX
							   : UNPROFILED_IN_COUNTED_MAX;

	return (is_recorded ? !plan.hazard : !hazard_reaches_host(context, &call->step)) &&
	       !is_known_to_wait(&call->step) && window->unprofiled_in_a_row < most &&
	       can_take_launch(window, &plan, &call->step) && begin_launch(window, call);
}

/* Returns why the work cannot be replayed now. Calls that overlap a window only copy or wait. */
static enum reason await_quiet(struct window *window, int64_t stall_ns)
{
	struct call_lock *lock = &window->measurement->program->lock;

	if (!await_work(window, stall_ns))
		return REASON_MAY_WAIT_FOR_PROGRAM;
	if (call_lock_is_quiet(lock))
		return NO_REASON;
	window->state = WINDOW_CLOSING;
	if (!call_lock_wait_for_quiet(lock, STALL_NS))
		return REASON_BLOCKING_CALL;
	return await_work(window, stall_ns) ? NO_REASON : REASON_MAY_WAIT_FOR_PROGRAM;
}

/* False if the work has not finished, and is left to itself. */
static bool close_recorded(struct window *window, int64_t stall_ns)
{
	struct measurement *measurement = window->measurement;
	enum reason why = await_quiet(window, stall_ns);
	struct window_outcome outcome = { measurement,
					  clock_now_ns() - window->opened_ns,
					  window->has_nodes,
					  window->has_host_copies,
					  window->blames_host_copies,
					  window->mean_launch_ns };

	while (window->markers.count)
		api.cuEventDestroy(window->markers.items[--window->markers.count]);
	if (why) {
		measurement->program->may_be_blocked = true;
		unused_pointers_forget(&measurement->log);
		measurement_abandon(measurement, why);
	} else {
		window_outcome_close(&outcome);
	}
	window->blames_host_copies = outcome.blames_host_copies;
	window->mean_launch_ns = outcome.mean_launch_ns;
	window->has_closed_before = true;
	window->state = WINDOW_CLOSED;
	return !why;
}

void window_close(struct window *window)
{
	if (window->state == WINDOW_RECORDED) {
		close_recorded(window, STALL_NS);
	} else if (window->state == WINDOW_COUNTED) {
		measurement_close(window->measurement, NULL);
		window->state = WINDOW_CLOSED;
	}
}

static void close_if_idle(struct window *window)
{
	if (context_try_drain(window->measurement->program, IDLE_CHECK_NS))
		window_close(window);
}

/* Once the launch call has returned, the host could hide a write to its memory from the proof. */
static void close_before_return(struct window *window, const struct step *step)
{
	struct rotation *rotation = step->rotation;
	bool is_likely = window->measurement->plan.is_likely_to_wait;
	bool has_finished = close_recorded(window, is_likely ? LIKELY_STALL_NS : STALL_NS);

	if (rotation && !has_finished)
		rotation->waits += is_likely ? 1 : WAITS_MAX;
}

static void end_recorded_launch(struct window *window, struct call *call)
{
	struct measurement *measurement = window->measurement;
	const struct step *last = &call->step;

	if (!call_result(call)) {
		undisturbed_end_launch(measurement, &call->step);
		call_log_append(&measurement->log, &call->step);
		measurement_add_launch(measurement, &call->launch);
		last = &measurement->log.steps.items[measurement->log.steps.count - 1];
	}
	if (measurement->plan.watches_host || snapshot_needs_prompt_proof(&measurement->snapshot))
		close_before_return(window, last);
}

static void end_counted_launch(struct window *window, struct call *call)
{
	struct measurement *measurement = window->measurement;
	struct counters *counters = &measurement->counters;
	bool is_graph = call->step.graph, has_failed = call_result(call);
	bool is_entered = context_enter(measurement->plan.context->handle);

	if (!(is_graph ? counters_pop_range(counters)
		       : counters_mark_kernel(counters,
					      has_failed ? KERNEL_WAS_NOT_LAUNCHED : KERNEL_ENDS)))
		measurement_spoil(measurement, REASON_OWN_RUN_FAILED);
	if (is_entered)
		context_leave();
	watchdog_disarm(&measurement->watchdog);
	/* The range that was pushed for a graph stays, empty. */
	if (has_failed && !is_graph)
		return;
	call->launch.is_unprofiled |= has_failed;
	if (!call->launch.is_unprofiled && measurement->plan.fast_plan)
		rotations_add_fast_pass(&window->rotations, call->step.rotation);
	else if (!call->launch.is_unprofiled)
		rotations_add_pass(&window->rotations, call->step.rotation, measurement->serial,
				   measurement->pass);
	measurement_add_launch(measurement, &call->launch);
	if (measurement->launches.count >= counters->capacity || filter_is_spent(0))
		window_close(window);
}

void window_end_launch(struct window *window, struct call *call)
{
	struct launch *launch = &call->launch;
	/* In one of several runs no pass rotates, but acud compares the launches of each shape. */
	const struct rotation *rotation =
		is_one_of_several_runs(window)
			? rotations_find(&window->rotations, window->measurement->plan.context,
					 &call->step)
			: call->step.rotation;

	window->unprofiled_in_a_row = launch->is_unprofiled ? window->unprofiled_in_a_row + 1 : 0;
	window->last_used_ns = clock_now_ns();
	window->has_untold_launches |= !launch->is_unprofiled;
	if (rotation && !launch->is_unprofiled)
		launch->rotation = rotation->id;
	(window->state == WINDOW_RECORDED ? end_recorded_launch : end_counted_launch)(window, call);
}

enum reason window_admit_nodes(struct window *window, struct context *context, struct step *graph)
{
	enum reason why =
		reopen(window,
		       (struct measurement_plan){ context, COUNT_KERNELS, OWN_RUN_NEVER_COUNTED,
						  .watches_host = true },
		       graph);

	window->has_nodes = !why;
	return why;
}

void window_add_node(struct window *window, struct step *part, struct launch *launch)
{
	struct measurement *measurement = window->measurement;

	if (!call_log_reserve(&measurement->log, SIZE_MAX) ||
	    !measurement_reserve_launch(measurement)) {
		measurement_give_up(measurement, REASON_NO_MEMORY_TO_REPLAY);
		filter_lose_launch();
		return;
	}
	part->config.hStream = NULL;
	if (launch)
		part->rotation =
			rotations_find(&window->rotations, measurement->plan.context, part);
	if (launch && part->rotation)
		launch->rotation = part->rotation->id;
	call_log_append(&measurement->log, part);
	if (launch)
		measurement_add_launch(measurement, launch);
}

void window_end_nodes(struct window *window)
{
	/* A graph that is profiled node by node has nothing in it that waits for the program. */
	close_recorded(window, INT64_MAX / 2);
}

static bool can_record_transfer(struct window *window, struct step *step)
{
	struct measurement *measurement = window->measurement;
	struct context *context = measurement->plan.context;

	if (step->context != context->handle || !context_enter(context->handle))
		return false;

	bool can = !call_log_detach_from_host(&measurement->log, &measurement->program->memory,
					      step, UPLOAD_BYTES_MAX, false) &&
		   hazard_spares_transfer(context, step);
	bool is_host_copy = step->arguments || !step_is_work(step);
	can = can && !(is_host_copy && window->blames_host_copies) && can_take(window, step);
	window->has_host_copies |= can && is_host_copy;
	context_leave();
	return can;
}

enum disposition window_admit_call(struct window *window, struct call *call)
{
	const struct context *context = window->measurement->plan.context;
	enum call_kind kind = call_kind_of(call);
	struct step *step = &call->step;

	if (window->state == WINDOW_RECORDED) {
		call->measurement = window->measurement->serial;
		return (call_transfers(kind) ? can_record_transfer(window, step)
					     : can_take(window, step))
			       ? RECORDED
			       : PASSED_ON;
	}
	if (call_orders(kind))
		return HARMLESS_TO_WINDOW;
	return window->state == WINDOW_COUNTED && !call_waits(kind) && kind != CALL_HOST_COPY &&
			       step->context == context->handle &&
			       hazard_spares_transfer(context, step) && can_take(window, step)
		       ? HARMLESS_TO_WINDOW
		       : PASSED_ON;
}

/* A launch's line of progress comes before what the program prints after waiting for it. */
static void await_progress(struct window *window)
{
	Acu__Empty empty = ACU__EMPTY__INIT;

	if (!window_is_open(window) || !window->has_untold_launches)
		return;

	const Acu__DevicePlan *plan = window->measurement->plan.context->device->plan;
	window->has_untold_launches = false;
	window_launches_send();
	if (!plan->pass && !plan->source_pass)
		link_call_acknowledged(AGENT_MESSAGE(PROGRESS_CHECK, progress_check, &empty), NULL);
}

/* The first is short, so that a program which crashes after its first wait has some counters. */
static bool is_due_at_wait(const struct window *window)
{
	return !window->has_closed_before || filter_is_spent(0) || is_old(window) ||
	       window->measurement->launches.count >= launches_max(window) * 3 / 4;
}

void window_end_call(struct window *window, struct call *call)
{
	struct measurement *measurement = window->measurement;

	if (!window_is_open(window) || call->measurement != measurement->serial ||
	    call_result(call))
		return;
	if (call->step.context == measurement->plan.context->handle &&
	    !call_log_append_call(&measurement->log, call->type, &call->step, SIZE_MAX))
		measurement_give_up(measurement, REASON_NO_MEMORY_TO_REPLAY);
	window->last_used_ns = clock_now_ns();
	if (window->state != WINDOW_RECORDED || !call_waits(call_kind_of(call)))
		return;
	if (exit_may_be_abrupt() || is_due_at_wait(window))
		close_if_idle(window);
	await_progress(window);
}

void window_make_way(struct window *window, enum call_kind kind)
{
	/* CUPTI cannot select a pass, so returning to this run's takes an empty one of each other.
	 */
	if (is_one_of_several_runs(window) &&
	    (call_waits(kind) ? !exit_may_be_abrupt() : call_transfers(kind))) {
		window->has_made_way = true;
		await_progress(window);
	} else {
		window_close(window);
	}
}

void window_tick(struct window *window)
{
	bool is_due = filter_is_spent(0) || clock_now_ns() - window->last_used_ns > IDLE_WINDOW_NS;

	if (window->state == WINDOW_RECORDED && (is_due || is_old(window)))
		close_if_idle(window);
	else if (window->state == WINDOW_COUNTED && is_due)
		window_close(window);
}

void window_finish(struct window *window)
{
	rotations_finish(&window->rotations);
	free(window->markers.items);
}
