#include "agent/cuda/replay/measurement.h"

#include <assert.h>
#include <stdio.h>

#include "agent/cuda/kernels/cache.h"
#include "agent/cuda/replay/rotation.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"
#include "proto/support/clock.h"

#define IDLE_COUNTERS_NS (5 * NS_PER_SECOND)
/* Handing the counters over takes about a second, so a busy process keeps them for a turn. */
#define TURN_NS (3 * NS_PER_SECOND)
#define IDLE_WANTED_COUNTERS_NS (20 * NS_PER_MS)
#define DRAIN_NS (10 * NS_PER_SECOND)
/* Work that outlasted one full wait is probably meant to keep running. */
#define REPEATED_DRAIN_NS (2 * NS_PER_MS)
/* Few, since the counters start anew whenever graphs and kernels alternate. */
#define USER_RANGES_MAX 32
/* Where they start anew for every window, until one has been this large. It saves 0.3 s each. */
#define SMALL_CAPACITY 32
/* Code that is patched for counting can be this much slower. */
#define PATCHED_SLOWDOWN 20
#define EXPLANATION_BYTES (REFUSAL_BYTES + 64)

void measurement_init(struct measurement *measurement, struct program *program,
		      struct timing *timing, const char *binary_folder)
{
	measurement->program = measurement->counters.source.values.program = program;
	measurement->counters.source.values.binary_folder = binary_folder;
	measurement->timing = timing;
	watchdog_init(&measurement->watchdog, program->settings->watchdog_seconds);
}

static void enter_phase(struct measurement *measurement, enum phase from, enum phase to)
{
	(void)from;
	assert(measurement->phase == from);
	measurement->phase = to;
}

static const Acu__DevicePlan *device_plan_of(const struct measurement *measurement)
{
	return measurement->plan.context->device->plan;
}

static bool flushes_caches(const struct measurement *measurement)
{
	return measurement->program->settings->flush_caches;
}

bool measurement_wants_replay(const struct context *context)
{
	const Acu__DevicePlan *plan = context->device->plan;
	Acu__Settings__ReplayMode mode = context->program->settings->replay_mode;

	return (plan->passes > 1 || plan->samples_warps || plan->counts_instructions) &&
	       (mode == ACU__SETTINGS__REPLAY_MODE__KERNEL ||
		mode == ACU__SETTINGS__REPLAY_MODE__RANGE);
}

enum reason measurement_why_impossible(const struct program *program)
{
	if (program->is_exiting)
		return REASON_EXITING;
	if (program->has_green_contexts)
		return REASON_GREEN_CONTEXTS;
	return call_lock_is_quiet(&program->lock) ? NO_REASON : REASON_BLOCKING_CALL;
}

static bool has_had_its_turn(const struct measurement *measurement)
{
	return link_must_yield() || clock_now_ns() - measurement->counters.held_since_ns > TURN_NS;
}

/* Starting the counters takes longer the more launches they can hold. */
static unsigned capacity_for(const struct measurement *measurement,
			     const struct measurement_plan *plan)
{
	const Acu__Settings *settings = measurement->program->settings;
	uint64_t size = settings->flush_caches ? 1 : settings->replay_window;
	uint64_t count = settings->filter->count;

	if (plan->counted == COUNT_USER_RANGES && size > USER_RANGES_MAX)
		size = USER_RANGES_MAX;
	if (plan->context->device->plan->samples_warps && measurement_wants_replay(plan->context) &&
	    plan->first_run != FIRST_RUN_UNCOUNTED && !measurement->has_large_windows &&
	    size > SMALL_CAPACITY)
		size = SMALL_CAPACITY;
	return count && count < size / 2 ? 2 * count : size;
}

void measurement_give_up(struct measurement *measurement, enum reason why)
{
	if (why && measurement_will_replay(measurement)) {
		measurement->outlook = OUTLOOK_ONE_PASS;
		measurement->missing_reason = why;
	}
}

static enum reason refusal_or(const struct measurement *measurement, enum reason why)
{
	return measurement->counters.is_refused_by_daemon ? REASON_COUNTERS_REFUSED : why;
}

void measurement_spoil(struct measurement *measurement, enum reason why)
{
	if (measurement->outlook != OUTLOOK_SPOILT)
		measurement->missing_reason = refusal_or(measurement, why);
	measurement->outlook = OUTLOOK_SPOILT;
	measurement->must_release = true;
}

/* User ranges and device-wide counters would include the slow start of a pass's first launch. */
static bool needs_opening_launch(const struct measurement *measurement)
{
	return measurement->plan.counted == COUNT_USER_RANGES ||
	       device_plan_of(measurement)->is_device_wide;
}

static void prepare_memory(struct measurement *measurement, const struct step *first)
{
	const struct measurement_plan *plan = &measurement->plan;

	measurement_give_up(measurement, plan->hazard);
	if ((measurement_will_replay(measurement) || flushes_caches(measurement) ||
	     needs_opening_launch(measurement)) &&
	    !hash_prepare(plan->context))
		measurement_give_up(measurement, REASON_NO_AGENT_CODE);
	if (measurement_will_replay(measurement))
		measurement_give_up(measurement,
				    snapshot_open(&measurement->snapshot, plan->context, first,
						  plan->watches_host));
	if (!measurement_will_replay(measurement))
		snapshot_close(&measurement->snapshot);
}

/* Also before a replay, or write-backs of the snapshot would count as the first launch's. */
static bool evict_caches(struct measurement *measurement)
{
	struct context *context = measurement->plan.context;

	if (!measurement_will_replay(measurement) && !flushes_caches(measurement))
		return true;
	return (context->hash_kernel && cache_evict(context)) || !flushes_caches(measurement);
}

static void choose_pass(struct measurement *measurement, Acu__SourcePass source_pass)
{
	counters_choose(&measurement->counters, source_pass);
	watchdog_expect_slowdown(
		&measurement->watchdog,
		source_pass == ACU__SOURCE_PASS__COUNT_INSTRUCTIONS ? PATCHED_SLOWDOWN : 1);
}

static bool start_pass(struct measurement *measurement)
{
	if (!counters_start_pass(&measurement->counters))
		return false;
	if (needs_opening_launch(measurement) && measurement->plan.context->hash_kernel)
		hash_nothing(measurement->plan.context);
	return true;
}

static enum reason start_program_run(struct measurement *measurement)
{
	if (measurement->plan.first_run == FIRST_RUN_UNCOUNTED)
		return measurement->missing_reason;
	if (!counters_rewind_to(&measurement->counters, measurement->pass))
		return REASON_START_FAILED;
	if (!evict_caches(measurement))
		return REASON_FLUSH_FAILED;
	choose_pass(measurement, device_plan_of(measurement)->source_pass);
	return start_pass(measurement) ? NO_REASON : refusal_or(measurement, REASON_START_FAILED);
}

static void clean_up(struct measurement *measurement, enum phase from)
{
	struct counters *counters = &measurement->counters;

	call_log_clear(&measurement->log);
	snapshot_close(&measurement->snapshot);
	if (measurement->must_release || filter_is_spent(0) || counters->is_stopped ||
	    !counters_rewind_to(counters, counters->next_pass))
		counters_release(counters);
	measurement->are_counters_due = false;
	measurement->closed_ns = clock_now_ns();
	program_renew_exit_handler(measurement->program);
	enter_phase(measurement, from, PHASE_IDLE);
}

enum reason measurement_open(struct measurement *measurement, struct measurement_plan plan,
			     const struct step *first)
{
	measurement->has_drained_in_vain =
		!context_drain_all(measurement->program,
				   measurement->has_drained_in_vain ? REPEATED_DRAIN_NS : DRAIN_NS);
	if (measurement->has_drained_in_vain)
		return REASON_EARLIER_WORK;
	timing_stop(measurement->timing);

	enum reason why = counters_acquire(&measurement->counters, plan.context, plan.counted,
					   capacity_for(measurement, &plan));
	if (why)
		return why;

	enter_phase(measurement, PHASE_IDLE, PHASE_PROGRAM_RUN);
	measurement->serial++;
	measurement->plan = plan;
	measurement->outlook =
		measurement_wants_replay(plan.context) || plan.first_run == FIRST_RUN_UNCOUNTED
			? OUTLOOK_REPLAY
			: OUTLOOK_ONE_PASS;
	measurement->missing_reason = NO_REASON;
	measurement->must_release = false;
	prepare_memory(measurement, first);
	measurement->pass =
		!measurement_will_replay(measurement) && first->rotation
			? rotation_choose_pass(first->rotation, measurement->counters.next_pass)
			: device_plan_of(measurement)->pass;
	why = start_program_run(measurement);
	if (why) {
		measurement->must_release = true;
		clean_up(measurement, PHASE_PROGRAM_RUN);
	} else if (measurement_will_replay(measurement)) {
		measurement_give_up(measurement, snapshot_before_run(&measurement->snapshot));
	}
	return why;
}

void measurement_add_launch(struct measurement *measurement, struct launch *launch)
{
	Acu__Launch message = launch_message(launch);

	measurement->launch_count++;
	link_send(AGENT_MESSAGE(WINDOW_LAUNCH, window_launch, &message));
}

static void suspect_launch(const struct call_log *log, uint32_t place)
{
	for (size_t i = 0; i < log->steps.count; i++) {
		const struct step *step = &log->steps.items[i];

		if (call_launches(step->kind) && !place-- && step->rotation)
			step->rotation->touches_host = true;
	}
}

static bool gpu_spared_host(void *data)
{
	struct measurement *measurement = data;
	Acu__Empty empty = ACU__EMPTY__INIT;

	if (measurement->plan.first_run == FIRST_RUN_UNCOUNTED ||
	    !counters_send(&measurement->counters, measurement->launch_count))
		return false;

	Acu__WorkerReply *reply =
		link_call(AGENT_MESSAGE(HOST_ACCESS_CHECK, host_access_check, &empty));
	const Acu__HostAccess *access =
		reply && reply->kind_case == ACU__WORKER_REPLY__KIND_HOST_ACCESS
			? reply->host_access
			: NULL;
	bool is_spared = access && !access->n_launches;

	for (size_t i = 0; access && i < access->n_launches; i++)
		suspect_launch(&measurement->log, access->launches[i]);
	message_free(reply);
	return is_spared;
}

/* Gives up unless it is proven that a replay can be undone. */
static void prove(struct measurement *measurement)
{
	bool is_counted = measurement->plan.first_run != FIRST_RUN_UNCOUNTED;

	if (measurement_will_replay(measurement))
		measurement_give_up(measurement, snapshot_after_run(&measurement->snapshot));
	if (is_counted
		    ? !counters_stop_pass(&measurement->counters, true, measurement->launch_count)
		    : api.cuCtxSynchronize() != CUDA_SUCCESS)
		measurement_spoil(measurement, REASON_FIRST_PASS_FAILED);
	choose_pass(measurement, ACU__SOURCE_PASS__NO_SOURCE_PASS);
	watchdog_disarm(&measurement->watchdog);
	if (measurement_will_replay(measurement) && is_counted && !measurement->launch_count)
		measurement->outlook = OUTLOOK_ONE_PASS;
	if (measurement_will_replay(measurement))
		measurement_give_up(measurement, snapshot_seal(&measurement->snapshot,
							       gpu_spared_host, measurement));
}

bool measurement_issue(struct measurement *measurement, const struct step *step)
{
	return (!step->kernel || counters_mark_kernel(&measurement->counters, KERNEL_BEGINS)) &&
	       !step_issue(step, measurement->plan.context->stream) &&
	       (!step->kernel || counters_mark_kernel(&measurement->counters, KERNEL_ENDS));
}

static bool issue_pass(struct measurement *measurement, const struct replay *replay, bool is_first)
{
	if (!link_is_up() || !snapshot_rewind(&measurement->snapshot) || !evict_caches(measurement))
		return false;
	if (replay->lead_in && (!replay->lead_in(replay->owner) ||
				(flushes_caches(measurement) && !evict_caches(measurement))))
		return false;
	if (!start_pass(measurement))
		return false;

	bool is_issued = replay->issue(replay->owner);
	bool is_stopped =
		counters_stop_pass(&measurement->counters, is_first, measurement->launch_count);
	return is_issued && (!replay->lead_out || replay->lead_out(replay->owner)) && is_stopped;
}

static bool replay_pass(struct measurement *measurement, const struct replay *replay, bool is_first)
{
	bool is_made = issue_pass(measurement, replay, is_first);

	if (!is_made) {
		api.cuCtxSynchronize();
		measurement->must_release = true;
	}
	watchdog_disarm(&measurement->watchdog);
	return is_made;
}

/* Returns how many passes, from the first, can be trusted. */
static unsigned replay_counter_passes(struct measurement *measurement, const struct replay *replay)
{
	unsigned planned = device_plan_of(measurement)->passes;
	unsigned passes = measurement->plan.first_run == FIRST_RUN_KEPT;

	if (passes || counters_rewind_to(&measurement->counters, 0))
		while (passes < planned && replay_pass(measurement, replay, !passes))
			passes++;
	if (passes == planned)
		return passes;
	measurement_spoil(measurement, REASON_REPLAY_FAILED);
	/* A pass that acud withholds takes nothing from those before it. */
	return measurement->counters.is_refused_by_daemon ? passes : 0;
}

/* Returns why launches may lack some of their values. */
static enum reason replay_source_passes(struct measurement *measurement,
					const struct replay *replay)
{
	const struct device *device = measurement->plan.context->device;
	struct warp_intervals *intervals = &measurement->counters.source.intervals;
	enum reason why = device->plan->counts_instructions ? replay->why_no_counts : NO_REASON;
	Acu__Empty empty = ACU__EMPTY__INIT;
	bool is_well = true;

	link_send(AGENT_MESSAGE(PASSES_END, passes_end, &empty));
	/* Counting goes first, so that the worker has the durations when warp sampling needs them.
	 */
	if (device->plan->counts_instructions && !why) {
		choose_pass(measurement, ACU__SOURCE_PASS__COUNT_INSTRUCTIONS);
		if (!replay_pass(measurement, replay, false))
			why = REASON_PATCHED_RUN_FAILED;
	}
	if (device->plan->samples_warps)
		warp_intervals_begin(intervals, device);
	while (warp_intervals_advance(intervals)) {
		choose_pass(measurement, ACU__SOURCE_PASS__SAMPLE_WARPS);
		is_well = is_well && replay_pass(measurement, replay, false);
	}
	choose_pass(measurement, ACU__SOURCE_PASS__NO_SOURCE_PASS);
	return is_well ? why : REASON_REPLAY_FAILED;
}

static char *explain(struct measurement *measurement, char text[EXPLANATION_BYTES])
{
	const char *words = counters_explain(&measurement->counters, measurement->missing_reason);
	bool has_other_mode =
		measurement->outlook == OUTLOOK_ONE_PASS &&
		measurement->program->settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__RANGE;
	const char *advice = has_other_mode ? "; --replay-mode app-range needs no replay" : "";

	if (measurement->missing_reason == REASON_RANGE_CALL)
		snprintf(text, EXPLANATION_BYTES,
			 "not replayed, as it calls %s, which a range must not%s",
			 measurement->refused_call, advice);
	else if (words)
		snprintf(text, EXPLANATION_BYTES, "%s%s", words, advice);
	return words ? text : NULL;
}

static void replay_and_report(struct measurement *measurement, const struct replay *replay)
{
	Acu__WindowEnd end = ACU__WINDOW_END__INIT;
	bool is_replayed = measurement_will_replay(measurement), lease_wanted;
	char text[EXPLANATION_BYTES];

	if (is_replayed)
		end.passes = replay_counter_passes(measurement, replay);
	else
		end.passes = measurement->outlook != OUTLOOK_SPOILT &&
			     measurement->plan.first_run != FIRST_RUN_UNCOUNTED &&
			     !device_plan_of(measurement)->source_pass;
	if (end.passes && measurement->launch_count &&
	    !counters_send(&measurement->counters, measurement->launch_count)) {
		measurement_spoil(measurement, REASON_MISCOUNTED);
		end.passes = 0;
	}
	if (measurement_will_replay(measurement))
		end.source_missing_reason =
			(char *)reason_text(replay_source_passes(measurement, replay));
	if (is_replayed && !snapshot_restore(&measurement->snapshot))
		link_abandon_program("a replay changed its memory, and that could not be undone");
	end.first_pass = measurement->pass;
	end.missing_reason = explain(measurement, text);
	link_call_acknowledged(AGENT_MESSAGE(WINDOW_END, window_end, &end), &lease_wanted);
	measurement->must_release |= lease_wanted && has_had_its_turn(measurement);
	if (measurement->launch_count >= SMALL_CAPACITY && !measurement->has_large_windows) {
		measurement->has_large_windows = true;
		measurement->must_release |= measurement->counters.capacity == SMALL_CAPACITY;
	}
	measurement->launch_count = 0;
}

void measurement_close(struct measurement *measurement, const struct replay *replay)
{
	bool is_entered = context_enter(measurement->plan.context->handle);
	bool was_to_replay = measurement_will_replay(measurement);

	enter_phase(measurement, PHASE_PROGRAM_RUN, PHASE_PROOF);
	prove(measurement);
	if (was_to_replay && replay->after_proof)
		replay->after_proof(replay->owner);

	enter_phase(measurement, PHASE_PROOF, PHASE_REPLAY);
	if (!replay->add_next_launches)
		replay_and_report(measurement, replay);
	while (replay->add_next_launches && replay->add_next_launches(replay->owner))
		replay_and_report(measurement, replay);

	clean_up(measurement, PHASE_REPLAY);
	if (is_entered)
		context_leave();
}

void measurement_tick(struct measurement *measurement)
{
	Acu__Empty empty = ACU__EMPTY__INIT;
	bool lease_wanted;

	snapshot_tick(&measurement->snapshot);
	if (measurement->phase != PHASE_IDLE || !measurement->counters.context)
		return;
	link_call_acknowledged(AGENT_MESSAGE(LEASE_CHECK, lease_check, &empty), &lease_wanted);

	int64_t idle_ns = clock_now_ns() - measurement->closed_ns;
	measurement->are_counters_due =
		idle_ns > (lease_wanted ? IDLE_WANTED_COUNTERS_NS : IDLE_COUNTERS_NS) ||
		(lease_wanted && has_had_its_turn(measurement)) || filter_is_spent(0);
	/* Returning them waits for the GPU, which we must not do behind the program's back. */
	if (measurement->are_counters_due && call_lock_is_quiet(&measurement->program->lock) &&
	    context_drain_all(measurement->program, REPEATED_DRAIN_NS))
		counters_release(&measurement->counters);
}

void measurement_finish(struct measurement *measurement)
{
	counters_finish(&measurement->counters);
	snapshot_finish(&measurement->snapshot);
}
