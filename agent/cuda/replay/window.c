#include "agent/cuda/replay/window.h"

#include "agent/base/exit.h"
#include "agent/cuda/replay/hazard.h"
#include "agent/session/filter.h"
#include "proto/support/clock.h"

#define STEPS_MAX 4096
/* Starting and stopping a pass costs about as much as this many launches in it. */
#define UNPROFILED_IN_A_ROW_MAX 16
#define IDLE_WINDOW_NS (500 * NS_PER_MS)
/* Keeps others from waiting long for the lease, and the user for progress. */
#define EXPECTED_REPLAY_MAX_NS (15 * NS_PER_SECOND)

static bool is_one_of_several_runs(const struct window *window)
{
	return window->measurement->program->settings->replay_mode ==
	       ACU__SETTINGS__REPLAY_MODE__APPLICATION;
}

static struct measurement_plan plan_for(struct window *window, struct context *context,
					struct step *step)
{
	struct measurement_plan plan = { context, .counted = step->graph ? COUNT_USER_RANGES
									 : COUNT_KERNELS };

	if (context->device->plan->passes > 1 && !is_one_of_several_runs(window))
		step->rotation = rotations_find(&window->rotations, context, step);
	if (!measurement_wants_replay(context))
		return plan;
	plan.hazard = hazard_of_step(context, step);
	if (!plan.hazard && step->rotation)
		plan.hazard = step->rotation->hazard;
	plan.watches_host = !plan.hazard && (hazard_reaches_host(context, step) ||
					     (step->rotation && step->rotation->touches_host));
	plan.first_run = plan.watches_host ? FIRST_RUN_REDONE : FIRST_RUN_KEPT;
	return plan;
}

static bool can_take(struct window *window, const struct step *step)
{
	struct measurement *measurement = window->measurement;

	if (window->has_made_way && api.cuCtxSynchronize())
		return false;
	window->has_made_way = false;
	return call_log_reserve(&measurement->log, STEPS_MAX) &&
	       (!measurement_will_replay(measurement) ||
		snapshot_extend(&measurement->snapshot, step, false));
}

static bool suits_open_window(const struct window *window, const struct measurement_plan *plan)
{
	const struct measurement_plan *open = &window->measurement->plan;

	return window->is_open && open->context == plan->context &&
	       open->counted == plan->counted && !plan->watches_host;
}

static bool suits_pass(const struct window *window, const struct step *step)
{
	const struct measurement *measurement = window->measurement;

	return measurement_will_replay(measurement) || is_one_of_several_runs(window) ||
	       rotation_suits(step->rotation, measurement->serial, measurement->pass);
}

static void watch_step(const struct window *window, const struct step *step, int64_t expected_ns)
{
	struct watched_work work = { window->graph_function, .unit = ACU__UNIT__GRAPH };

	if (step->kernel)
		work = (struct watched_work){ step->kernel->function->id,
					      .unit = ACU__UNIT__KERNEL };
	if (call_launches(step->kind))
		watchdog_arm(&window->measurement->watchdog, work, expected_ns);
}

static void mark_kernel(struct measurement *measurement, const struct step *step,
			enum kernel_mark mark)
{
	if (step->kernel && !counters_mark_kernel(&measurement->counters, mark))
		measurement_spoil(measurement, REASON_FIRST_PASS_FAILED);
}

static bool admit(struct window *window, const struct step *step)
{
	window->admitted_ns = window->last_used_ns = clock_now_ns();
	watch_step(window, step, 0);
	mark_kernel(window->measurement, step, KERNEL_BEGINS);
	return true;
}

enum reason window_admit_launch(struct window *window, struct context *context, struct step *step,
				uint32_t function)
{
	struct measurement *measurement = window->measurement;
	const struct measurement_plan plan = plan_for(window, context, step);

	if (!suits_open_window(window, &plan) || measurement->plan.hazard != plan.hazard ||
	    !suits_pass(window, step) || !can_take(window, step)) {
		window_close(window);

		enum reason why = call_log_reserve(&measurement->log, STEPS_MAX)
					  ? measurement_open(measurement, plan, step)
					  : REASON_NO_HOST_MEMORY;
		if (why)
			return why;
		window->is_open = true;
		window->busy_ns = 0;
		window->has_made_way = false;
	}
	if (step->graph) {
		window->graph_function = function;
		/* Otherwise a graph's first launch would count the time that the upload takes. */
		api.cuGraphUpload(step->graph, step->config.hStream);
		if (!counters_push_range(&measurement->counters, measurement->launch_count))
			measurement_spoil(measurement, REASON_START_FAILED);
	}
	admit(window, step);
	return NO_REASON;
}

bool window_admit_unprofiled(struct window *window, struct context *context, struct step *step)
{
	const struct measurement_plan plan = plan_for(window, context, step);

	return (measurement_will_replay(window->measurement)
			? !plan.hazard
			: !hazard_reaches_host(context, step)) &&
	       suits_open_window(window, &plan) &&
	       window->unprofiled_in_a_row < UNPROFILED_IN_A_ROW_MAX && can_take(window, step) &&
	       admit(window, step);
}

bool window_admit_transfer(struct window *window, CUcontext context, const struct step *step)
{
	const struct context *own = window->measurement->plan.context;

	return window->is_open && own->handle == context && hazard_spares_transfer(own, step) &&
	       can_take(window, step) && admit(window, step);
}

static bool is_full(const struct window *window)
{
	const struct measurement *measurement = window->measurement;
	const Acu__DevicePlan *plan = measurement->plan.context->device->plan;
	unsigned passes = plan->passes + plan->counts_instructions + plan->samples_warps;
	int64_t replay_ns = window->busy_ns * (measurement_will_replay(measurement) ? passes : 1);

	return measurement->launch_count >= measurement->counters.capacity ||
	       replay_ns > EXPECTED_REPLAY_MAX_NS || filter_is_spent(replay_ns) ||
	       measurement->plan.watches_host ||
	       snapshot_needs_prompt_proof(&measurement->snapshot);
}

static void end_graph(struct measurement *measurement)
{
	bool is_entered = context_enter(measurement->plan.context->handle);

	if (!counters_pop_range(&measurement->counters))
		measurement_spoil(measurement, REASON_FIRST_PASS_FAILED);
	if (is_entered)
		context_leave();
}

void window_commit(struct window *window, struct step *step, struct launch *launch)
{
	struct measurement *measurement = window->measurement;
	struct rotation *rotation = step->rotation;

	if (step->kind == CALL_LAUNCH_GRAPH)
		end_graph(measurement);
	mark_kernel(measurement, step, KERNEL_ENDS);
	watchdog_disarm(&measurement->watchdog);
	call_log_append(&measurement->log, step);
	window->last_used_ns = clock_now_ns();
	window->busy_ns += window->last_used_ns - window->admitted_ns;
	if (!launch)
		return;

	window->unprofiled_in_a_row = launch->is_unprofiled ? window->unprofiled_in_a_row + 1 : 0;
	if (rotation && !launch->is_unprofiled) {
		launch->rotation = rotation->id;
		if (!measurement_will_replay(measurement))
			rotation_add_pass(rotation, measurement->serial, measurement->pass);
	}
	measurement_add_launch(measurement, launch);
	window->has_untold_launches |= !launch->is_unprofiled;
	if (is_full(window))
		window_close(window);
}

void window_cancel(struct window *window, struct step *step, struct launch *launch)
{
	bool is_graph = step->kind == CALL_LAUNCH_GRAPH;

	mark_kernel(window->measurement, step, KERNEL_WAS_NOT_LAUNCHED);
	step_finish(step);
	watchdog_disarm(&window->measurement->watchdog);
	if (is_graph) {
		/* The counters have pushed a range for the graph, which stays empty in every pass.
		 */
		launch->is_unprofiled = true;
		window_commit(window, &(struct step){ .kind = CALL_LAUNCH_GRAPH }, launch);
	} else if (window->measurement->plan.watches_host) {
		window_close(window);
	}
}

/* One at a time, on the private stream. */
static bool issue_steps(void *owner)
{
	const struct window *window = owner;
	struct measurement *measurement = window->measurement;
	bool is_issued = true;
	unsigned range = 0;

	for (size_t i = 0; is_issued && i < measurement->log.steps.count; i++) {
		const struct step *step = &measurement->log.steps.items[i];

		watch_step(window, step, window->busy_ns);
		if (step->kind != CALL_LAUNCH_GRAPH)
			is_issued = measurement_issue(measurement, step);
		else
			is_issued = counters_push_range(&measurement->counters, range++) &&
				    (!step->graph || measurement_issue(measurement, step)) &&
				    counters_pop_range(&measurement->counters);
	}
	return is_issued;
}

static void learn_from_proof(void *owner)
{
	const struct measurement *measurement = ((const struct window *)owner)->measurement;

	for (size_t i = 0; i < measurement->log.steps.count; i++) {
		struct rotation *rotation = measurement->log.steps.items[i].rotation;

		if (!rotation)
			continue;
		rotation_note_outcome(rotation, measurement->serial, measurement->missing_reason);
		rotation->touches_host |= measurement->missing_reason &&
					  snapshot_needs_prompt_proof(&measurement->snapshot);
	}
}

void window_close(struct window *window)
{
	if (!window->is_open)
		return;

	bool has_graphs = window->measurement->plan.counted == COUNT_USER_RANGES;
	measurement_close(window->measurement,
			  &(struct replay){ window, learn_from_proof, .issue = issue_steps,
					    .why_no_counts = has_graphs ? REASON_NO_COUNTS_OF_GRAPHS
									: NO_REASON });
	window->is_open = false;
}

/* In the first run, a launch's line of progress comes before what the program prints next. */
static void await_progress(struct window *window)
{
	Acu__Empty empty = ACU__EMPTY__INIT;

	if (!window->is_open || !window->has_untold_launches)
		return;

	const Acu__DevicePlan *plan = window->measurement->plan.context->device->plan;
	window->has_untold_launches = false;
	if (!plan->pass && !plan->source_pass)
		link_call_acknowledged(AGENT_MESSAGE(PROGRESS_CHECK, progress_check, &empty), NULL);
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
	if (filter_is_spent(0) || clock_now_ns() - window->last_used_ns > IDLE_WINDOW_NS)
		window_close(window);
}
