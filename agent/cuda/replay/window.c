#include "agent/cuda/replay/window.h"

#include "agent/base/exit.h"
#include "agent/cuda/replay/hazard.h"
#include "agent/cuda/replay/measurement.h"
#include "agent/cuda/replay/rotation.h"
#include "agent/cuda/replay/watchdog.h"
#include "agent/cuda/snapshot/snapshot.h"
#include "agent/session/filter.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

#define STEPS_MAX 4096
/* Starting and stopping a pass costs about as much as this many launches in it. */
#define PASSENGERS_IN_A_ROW_MAX 16
#define IDLE_WINDOW_NS (500 * NS_PER_MS)
/* Keeps others from waiting long for the lease, and the user for progress. */
#define EXPECTED_REPLAY_MAX_NS (15 * NS_PER_SECOND)

static struct {
	bool is_open;
	/* What all its launches share. */
	struct round_plan plan;
	uint32_t graph_function;
	unsigned passengers_in_a_row;
	/* Copies that it did not record may still be running. */
	bool has_made_way;
	int64_t admitted_ns;
	int64_t busy_ns;
	int64_t last_used_ns;
} window;

bool window_is_open(void)
{
	return window.is_open;
}

static bool is_one_of_several_runs(void)
{
	return settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__APPLICATION;
}

static struct round_plan plan_for(const struct context *context, struct step *step)
{
	struct round_plan plan = { .context = (struct context *)context,
				   .counted = step->graph ? COUNT_SPANS : COUNT_KERNELS,
				   .first = step };

	if (context->device->plan->passes > 1 && !is_one_of_several_runs())
		step->rotation = rotation_of(context, step);
	if (!round_wants_replay(context))
		return plan;
	plan.hazard = hazard_of_step(context, step);
	if (!plan.hazard && step->rotation)
		plan.hazard = step->rotation->hazard;
	plan.watches_host = !plan.hazard && (hazard_reaches_host(step) ||
					     (step->rotation && step->rotation->touches_host));
	plan.first_run = plan.watches_host ? FIRST_RUN_REDONE : FIRST_RUN_KEPT;
	return plan;
}

static bool can_take(const struct step *step)
{
	if (window.has_made_way && api.cuCtxSynchronize())
		return false;
	window.has_made_way = false;
	return round_now.steps.count < STEPS_MAX && vector_reserve(&round_now.steps) &&
	       (!round_now.will_replay || snapshot_extend(step, false));
}

static bool suits_open_window(const struct round_plan *plan)
{
	return window.is_open && window.plan.context == plan->context &&
	       window.plan.counted == plan->counted && !plan->watches_host;
}

static bool suits_pass(const struct step *step)
{
	return round_now.will_replay || is_one_of_several_runs() ||
	       rotation_suits(step->rotation, round_now.serial, round_now.pass);
}

static void begin_step(const struct step *step, int64_t expected_ns)
{
	if (step->kernel)
		watchdog_arm(step->kernel->function->id, ACU__UNIT__KERNEL, expected_ns);
	else if (step->kind == CALL_LAUNCH_GRAPH)
		watchdog_arm(window.graph_function, ACU__UNIT__GRAPH, expected_ns);
}

static void mark_kernel(const struct step *step, enum kernel_mark mark)
{
	if (step->kernel && !counters_mark_kernel(mark))
		round_spoil("the GPU failed during the first pass");
}

static bool admit(const struct step *step)
{
	window.admitted_ns = window.last_used_ns = clock_now_ns();
	begin_step(step, 0);
	mark_kernel(step, KERNEL_BEGINS);
	return true;
}

const char *window_admit_launch(struct context *context, struct step *step, uint32_t function)
{
	const struct round_plan plan = plan_for(context, step);

	if (!suits_open_window(&plan) || window.plan.hazard != plan.hazard || !suits_pass(step) ||
	    !can_take(step)) {
		window_close();

		const char *why = vector_reserve(&round_now.steps) ? round_open(&plan)
								   : "the host ran out of memory";
		if (why)
			return why;
		window.is_open = true;
		window.plan = plan;
		window.busy_ns = 0;
		window.has_made_way = false;
	}
	if (step->graph) {
		window.graph_function = function;
		/* Otherwise a graph's first launch would count the time that this takes. */
		api.cuGraphUpload(step->graph, step->config.hStream);
		if (!counters_begin_span(round_now.launch_count))
			round_spoil("the GPU failed as the counters started");
	}
	admit(step);
	return NULL;
}

bool window_admit_passenger(const struct context *context, struct step *step)
{
	const struct round_plan plan = plan_for(context, step);

	return (round_now.will_replay ? !plan.hazard : !hazard_reaches_host(step)) &&
	       suits_open_window(&plan) && window.passengers_in_a_row < PASSENGERS_IN_A_ROW_MAX &&
	       can_take(step) && admit(step);
}

bool window_admit_transfer(CUcontext context, const struct step *step)
{
	return window.is_open && window.plan.context->handle == context &&
	       hazard_spares_transfer(window.plan.context, step) && can_take(step) && admit(step);
}

static bool is_full(void)
{
	const Acu__DevicePlan *plan = window.plan.context->device->plan;
	unsigned passes = plan->passes + plan->counts_instructions + plan->samples_warps;
	int64_t replay_ns = window.busy_ns * (round_now.will_replay ? passes : 1);

	return round_now.launch_count >= counters_capacity() ||
	       replay_ns > EXPECTED_REPLAY_MAX_NS || filter_is_spent(replay_ns) ||
	       window.plan.watches_host || snapshot_needs_prompt_proof();
}

static void end_graph(void)
{
	bool is_entered = context_enter(window.plan.context->handle);

	if (!counters_end_span())
		round_spoil("the GPU failed during the first pass");
	if (is_entered)
		context_leave();
}

void window_commit(struct step *step, struct launch *launch)
{
	if (step->kind == CALL_LAUNCH_GRAPH)
		end_graph();
	mark_kernel(step, KERNEL_ENDS);
	watchdog_disarm();
	round_now.steps.items[round_now.steps.count++] = *step;
	window.last_used_ns = clock_now_ns();
	window.busy_ns += window.last_used_ns - window.admitted_ns;
	if (!launch)
		return;

	window.passengers_in_a_row = launch->is_unprofiled ? window.passengers_in_a_row + 1 : 0;
	if (step->rotation && !launch->is_unprofiled) {
		launch->rotation = step->rotation->id;
		if (!round_now.will_replay)
			rotation_add_pass(step->rotation, round_now.serial, round_now.pass);
	}
	round_add_launch(launch);
	if (is_full())
		window_close();
}

void window_cancel(struct step *step, struct launch *launch)
{
	bool has_span = step->kind == CALL_LAUNCH_GRAPH;

	mark_kernel(step, KERNEL_WAS_NOT_LAUNCHED);
	step_finish(step);
	watchdog_disarm();
	if (has_span) {
		/* The counters have begun a span for it, which stays empty in every pass. */
		launch->is_unprofiled = true;
		window_commit(&(struct step){ .kind = CALL_LAUNCH_GRAPH }, launch);
	} else if (window.plan.watches_host) {
		window_close();
	}
}

static bool issue_steps(void)
{
	CUstream stream = window.plan.context->stream;
	bool is_issued = true;
	unsigned span = 0;

	for (size_t i = 0; is_issued && i < round_now.steps.count; i++) {
		const struct step *step = &round_now.steps.items[i];

		begin_step(step, window.busy_ns);
		if (step->kind != CALL_LAUNCH_GRAPH)
			is_issued = round_issue_step(step);
		else
			is_issued = counters_begin_span(span++) &&
				    (!step->graph || !step_issue(step, stream)) &&
				    counters_end_span();
	}
	return is_issued;
}

static void learn_from_proof(void)
{
	for (size_t i = 0; i < round_now.steps.count; i++) {
		struct rotation *rotation = round_now.steps.items[i].rotation;

		if (!rotation)
			continue;
		rotation_note_outcome(rotation, round_now.serial, round_now.missing_reason);
		rotation->touches_host |= round_now.missing_reason && snapshot_needs_prompt_proof();
	}
}

void window_close(void)
{
	if (!window.is_open)
		return;

	bool is_entered = context_enter(window.plan.context->handle);
	bool was_to_replay = round_now.will_replay;
	round_end_first_run();
	if (was_to_replay)
		learn_from_proof();
	round_report(&(struct replay){ .issue = issue_steps,
				       .why_no_counts = window.plan.counted == COUNT_SPANS
								? WHY_NO_COUNTS_OF_GRAPHS
								: NULL });
	round_close();
	if (is_entered)
		context_leave();
	window.is_open = false;
}

void window_make_way(enum call_kind kind)
{
	/* Coming back to the same pass would take a circle of empty ones. */
	if (is_one_of_several_runs() &&
	    (call_waits(kind) ? !exit_may_be_abrupt() : call_transfers(kind)))
		window.has_made_way = true;
	else
		window_close();
}

void window_tick(void)
{
	if (filter_is_spent(0) || clock_now_ns() - window.last_used_ns > IDLE_WINDOW_NS)
		window_close();
}
