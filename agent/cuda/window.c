#include "agent/cuda/window.h"

#include "agent/cuda/counters.h"
#include "agent/cuda/gate.h"
#include "agent/cuda/hazard.h"
#include "agent/cuda/snapshot.h"
#include "agent/cuda/sweep.h"
#include "agent/cuda/timing.h"
#include "agent/filter.h"
#include "agent/link.h"
#include "proto/support/clock.h"

#define STEPS_MAX 4096
/* Starting and stopping a pass costs about as much as this many launches in it. */
#define PASSENGERS_IN_A_ROW_MAX 16
#define IDLE_WINDOW_NS (500 * NS_PER_MS)
#define IDLE_COUNTERS_NS (5 * NS_PER_SECOND)
/* Keeps others from waiting long for the lease, and the user for progress. */
#define EXPECTED_REPLAY_MAX_NS (15 * NS_PER_SECOND)
#define DRAIN_NS (10 * NS_PER_SECOND)
/* Work that outlasted one full wait is probably meant to keep running. */
#define REPEATED_DRAIN_NS (2 * NS_PER_MS)

static const Acu__Settings *settings;

static struct {
	/* NULL while no window is open. */
	struct context *context;
	/* The hazard that all its launches share, or NULL. */
	const char *hazard;
	/* Why it will get the first pass only, or NULL. */
	const char *shortfall;
	VECTOR(struct step) steps;
	unsigned launch_count;
	unsigned passengers_in_a_row;
	bool are_counters_due;
	int64_t admitted_ns;
	int64_t busy_ns;
	int64_t last_used_ns;
} window;

void window_configure(const Acu__Settings *session_settings)
{
	settings = session_settings;
}

bool window_is_open(void)
{
	return window.context != NULL;
}

static bool will_replay(void)
{
	return !window.shortfall && window.context->device->plan->passes > 1;
}

static bool drain(void)
{
	static bool last_drain_failed;

	last_drain_failed = !context_drain_all(clock_now_ns() +
					       (last_drain_failed ? REPEATED_DRAIN_NS : DRAIN_NS));
	return !last_drain_failed;
}

static const char *open_window(struct context *context, const struct step *first,
			       const char *hazard)
{
	if (!drain())
		return "earlier work was still running, so the counters would have included it";
	timing_stop();

	const char *why =
		counters_acquire(context, settings->flush_caches ? 1 : settings->replay_window);
	if (why)
		return why;

	window.context = context;
	window.hazard = window.shortfall = hazard;
	window.busy_ns = 0;
	bool has_tools =
		(will_replay() || settings->flush_caches) && context_prepare_replay(context);
	if (will_replay())
		window.shortfall =
			has_tools ? snapshot_open(context, first)
				  : "not replayed, as the GPU would not load the agent's code";
	if (!will_replay())
		snapshot_close();

	/* Our own copies must not show up as the first launch's writes. */
	bool is_cold = has_tools && sweep_evict_caches(context);
	why = settings->flush_caches && !is_cold ? "the caches could not be flushed"
						 : counters_start_window();
	if (why) {
		snapshot_close();
		window.context = NULL;
	}
	return why;
}

static bool can_take(const struct step *step)
{
	return window.steps.count < STEPS_MAX && vector_reserve(&window.steps) &&
	       (!will_replay() || snapshot_extend(step));
}

const char *window_admit_launch(struct context *context, const struct step *step)
{
	const char *hazard =
		context->device->plan->passes > 1 ? hazard_of_launch(context, step) : NULL;
	const char *why = NULL;

	if (window.context != context || window.hazard != hazard || !can_take(step)) {
		window_close();
		why = vector_reserve(&window.steps) ? open_window(context, step, hazard)
						    : "the host ran out of memory";
	}
	window.admitted_ns = window.last_used_ns = clock_now_ns();
	return why;
}

bool window_admit_passenger(const struct context *context, const struct step *step)
{
	window.admitted_ns = clock_now_ns();
	return window.context == context && window.passengers_in_a_row < PASSENGERS_IN_A_ROW_MAX &&
	       (!will_replay() || !hazard_of_launch(context, step)) && can_take(step);
}

bool window_admit_transfer(CUcontext context, const struct step *step)
{
	window.admitted_ns = clock_now_ns();
	return window.context && window.context->handle == context &&
	       hazard_spares_transfer(window.context, step) && can_take(step);
}

void window_commit(struct step *step, struct launch *launch)
{
	window.steps.items[window.steps.count++] = *step;
	window.last_used_ns = clock_now_ns();
	window.busy_ns += window.last_used_ns - window.admitted_ns;
	if (!launch)
		return;

	Acu__Launch message = launch_message(launch);
	window.launch_count++;
	window.passengers_in_a_row = launch->is_passenger ? window.passengers_in_a_row + 1 : 0;

	int64_t replay_ns = window.busy_ns * window.context->device->plan->passes;
	link_send(AGENT_MESSAGE(WINDOW_LAUNCH, window_launch, &message));
	if (window.launch_count >= counters_capacity() || replay_ns > EXPECTED_REPLAY_MAX_NS ||
	    filter_is_spent(replay_ns) || snapshot_needs_prompt_proof())
		window_close();
}

static bool is_launch_of(const struct step *step, CUfunction handle)
{
	return step->kernel && (step->kernel->handle == handle || step->kernel->loaded == handle);
}

CUfunction window_loaded_kernel(CUfunction handle)
{
	for (size_t i = 0; i < window.steps.count; i++)
		if (is_launch_of(&window.steps.items[i], handle))
			return window.steps.items[i].kernel->loaded;
	return NULL;
}

bool window_needs_shared_memory(CUfunction handle, int bytes)
{
	for (size_t i = 0; i < window.steps.count; i++) {
		const struct step *step = &window.steps.items[i];

		if (is_launch_of(step, handle) && step->config.sharedMemBytes > (unsigned)bytes)
			return true;
	}
	return false;
}

static bool replay_pass(void)
{
	if (!link_is_up() || !snapshot_rewind())
		return false;
	if ((!sweep_evict_caches(window.context) && settings->flush_caches) ||
	    !counters_start_pass())
		return false;

	bool issued = true;
	for (size_t i = 0; issued && i < window.steps.count; i++)
		issued = !step_issue(&window.steps.items[i], window.context->stream);
	return counters_stop_pass() && issued;
}

/* The host changes its memory at will, so only the counters can clear the launches. */
static bool gpu_spared_host(void)
{
	Acu__Empty empty = ACU__EMPTY__INIT;

	return counters_send(window.launch_count) &&
	       link_call_acknowledged(AGENT_MESSAGE(HOST_ACCESS_CHECK, host_access_check, &empty),
				      NULL);
}

/* Returns the passes that the counter data now holds, and zero if it is spoilt. */
static unsigned finish_passes(void)
{
	unsigned passes = 1;

	if (!counters_stop_first_pass(window.launch_count)) {
		window.shortfall = "the GPU failed during the first pass";
		return 0;
	}
	if (!window.launch_count || !will_replay() ||
	    (window.shortfall = snapshot_seal(gpu_spared_host)))
		return passes;

	while (passes && counters_need_more_passes())
		passes = passes < window.context->device->plan->passes && replay_pass() ? passes + 1
											: 0;
	if (!passes)
		window.shortfall = "a replay pass failed";
	if (!snapshot_restore())
		link_note("A replay changed memory that could not be put back, because a launch "
			  "behaved differently when repeated. The program's results may be wrong.");
	return passes;
}

void window_close(void)
{
	Acu__WindowEnd end = ACU__WINDOW_END__INIT;
	bool lease_wanted = false;

	if (!window.context)
		return;

	bool entered = context_enter(window.context->handle);
	end.passes = finish_passes();
	snapshot_close();
	if (end.passes && window.launch_count && !counters_send(window.launch_count)) {
		end.passes = 0;
		window.shortfall = "CUPTI measured another number of launches than were made";
	}
	end.shortfall = (char *)window.shortfall;
	link_call_acknowledged(AGENT_MESSAGE(WINDOW_END, window_end, &end), &lease_wanted);
	if (!end.passes || lease_wanted || filter_is_spent(0) || !counters_end_window())
		counters_release();
	if (entered)
		context_leave();

	while (window.steps.count)
		step_finish(&window.steps.items[--window.steps.count]);
	window.launch_count = 0;
	window.are_counters_due = false;
	window.context = NULL;
	window.last_used_ns = clock_now_ns();
}

void window_tick(void)
{
	int64_t idle_ns = clock_now_ns() - window.last_used_ns;
	Acu__Empty empty = ACU__EMPTY__INIT;
	bool lease_wanted;

	if (window.context) {
		if (idle_ns > IDLE_WINDOW_NS)
			window_close();
	} else if (counters_holder()) {
		link_call_acknowledged(AGENT_MESSAGE(LEASE_CHECK, lease_check, &empty),
				       &lease_wanted);
		window.are_counters_due =
			lease_wanted || idle_ns > IDLE_COUNTERS_NS || filter_is_spent(0);
		/* Returning them waits for the GPU, which we must not do behind the target's back.
		 */
		if (window.are_counters_due && gate_is_quiet() &&
		    context_drain_all(clock_now_ns() + REPEATED_DRAIN_NS))
			counters_release();
	}
}

bool window_has_counters_due(void)
{
	return window.are_counters_due;
}
