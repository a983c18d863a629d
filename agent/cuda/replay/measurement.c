#include "agent/cuda/replay/measurement.h"

#include <assert.h>
#include <stdio.h>

#include "agent/cuda/kernels/cache.h"
#include "agent/cuda/replay/rotation.h"
#include "agent/cuda/replay/undisturbed.h"
#include "agent/cuda/snapshot/pinned_copy.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"
#include "agent/session/window_launches.h"
#include "proto/support/clock.h"

#define IDLE_COUNTERS_NS (5 * NS_PER_SECOND)
/* Handing the counters over takes about a second, so a busy process keeps them for a turn. */
#define TURN_NS (3 * NS_PER_SECOND)
#define IDLE_WANTED_COUNTERS_NS (20 * NS_PER_MS)
/* Instead of SUSPICIOUS_DRAIN_NS, once some work has been found waiting. */
#define SHORT_DRAIN_NS (2 * NS_PER_MS)
/* Enough to see that the GPU is idle already. */
#define IDLE_DRAIN_NS (100 * NS_PER_US)
/* Few, since the counters start anew whenever graphs and kernels alternate. */
#define USER_RANGES_MAX 32
#define EXPLANATION_BYTES (REFUSAL_BYTES + 64)

#define WHY_NOT_UNDONE "a replay changed its memory, and that could not be undone"
#define WHY_CONTEXT_FAILED                                                                        \
	"its context failed during a replay, by a fault of its own or of another process on the " \
	"GPU"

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

	return (plan->passes > 1 || plan->samples_warps || plan->counts_instructions ||
		plan->series_passes || plan->needs_records ||
		context->device->has_polling_kernel) &&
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

bool measurement_has_had_its_turn(const struct measurement *measurement)
{
	return link_must_yield() || clock_now_ns() - measurement->counters.held_since_ns > TURN_NS;
}

/* Starting the counters takes longer the more launches they can hold. */
unsigned measurement_capacity(const struct measurement *measurement, enum counted counted)
{
	const Acu__Settings *settings = measurement->program->settings;
	unsigned size = settings->flush_caches ? 1 : settings->replay_window;

	return counted == COUNT_USER_RANGES && size > USER_RANGES_MAX ? USER_RANGES_MAX : size;
}

void measurement_give_up(struct measurement *measurement, enum reason why)
{
	if (why && measurement_will_replay(measurement)) {
		measurement->outlook = OUTLOOK_OWN_RUN_ONLY;
		measurement->missing_reason = why;
	}
}

void measurement_spoil(struct measurement *measurement, enum reason why)
{
	if (measurement->outlook != OUTLOOK_SPOILT)
		measurement->missing_reason = counters_refusal_or(&measurement->counters, why);
	measurement->outlook = OUTLOOK_SPOILT;
	measurement->must_release = true;
	measurement->counters.has_selection_failed |= measurement->counters.setup.is_selective;
}

static void prepare_memory(struct measurement *measurement, const struct step *first)
{
	const struct measurement_plan *plan = &measurement->plan;

	measurement_give_up(measurement, plan->hazard);
	if ((measurement_will_replay(measurement) || flushes_caches(measurement) ||
	     counters_need_opening_launch(device_plan_of(measurement), plan->counted)) &&
	    !hash_prepare(plan->context))
		measurement_give_up(measurement, REASON_NO_AGENT_CODE);
	if (measurement_will_replay(measurement))
		measurement_give_up(measurement,
				    snapshot_open(&measurement->snapshot, plan->context, first,
						  plan->watches_host, plan->is_likely_to_wait));
	if (measurement_will_replay(measurement) && device_plan_of(measurement)->omits_guard &&
	    snapshot_needs_guard(&measurement->snapshot))
		measurement_give_up(measurement, REASON_USED_HOST);
	if (!measurement_will_replay(measurement))
		snapshot_close(&measurement->snapshot);
}

static enum reason acquire_for_own_run(struct measurement *measurement)
{
	const struct measurement_plan *plan = &measurement->plan;
	uint64_t count = measurement->program->settings->filter->count;
	unsigned size = measurement_capacity(measurement, plan->counted);

	return counters_acquire(
		&measurement->counters, plan->context,
		(struct counter_setup){ plan->fast_plan ? plan->fast_plan
							: device_plan_of(measurement),
					plan->counted, count && count < size / 2 ? 2 * count : size,
					.sampler = device_plan_of(measurement)->samples_warps
							   ? SAMPLER_IN_COUNTED_RUN
							   : SAMPLER_OFF });
}

static enum reason start_counted_run(struct measurement *measurement, const struct step *first)
{
	struct counters *counters = &measurement->counters;
	struct context *context = measurement->plan.context;
	enum reason why = acquire_for_own_run(measurement);

	if (why)
		return why;
	if (!measurement->plan.fast_plan)
		measurement->pass =
			first->rotation ? rotation_choose_pass(first->rotation, counters->next_pass)
					: device_plan_of(measurement)->pass;
	if (!counters_rewind_to(counters, measurement->pass))
		return REASON_START_FAILED;
	if (flushes_caches(measurement) && !(context->hash_kernel && cache_evict(context)))
		return REASON_FLUSH_FAILED;
	counters_choose(counters, device_plan_of(measurement)->source_pass);
	return counters_start_pass(counters) ? NO_REASON
					     : counters_refusal_or(counters, REASON_START_FAILED);
}

static enum reason start_own_run(struct measurement *measurement, const struct step *first)
{
	if (measurement->plan.own_run == OWN_RUN_UNDISTURBED &&
	    !measurement_will_replay(measurement))
		measurement->plan.own_run = OWN_RUN_COUNTED;
	if (measurement->plan.own_run == OWN_RUN_COUNTED)
		return start_counted_run(measurement, first);
	return measurement_will_replay(measurement) ? undisturbed_begin(measurement, first)
						    : measurement->missing_reason;
}

static void clean_up(struct measurement *measurement, enum phase from)
{
	struct counters *counters = &measurement->counters;

	call_log_clear(&measurement->log);
	snapshot_close(&measurement->snapshot);
	/* After a replay they are set up for something else than the next run needs. */
	if (measurement->must_release || measurement->plan.own_run != OWN_RUN_COUNTED ||
	    filter_is_spent(0) || counters->is_stopped ||
	    !counters_rewind_to(counters, counters->next_pass))
		counters_release(counters);
	measurement->launches.count = measurement->lowered_limits.count = 0;
	measurement->is_guarded = measurement->has_spared_host = false;
	measurement->are_counters_due = false;
	measurement->closed_ns = clock_now_ns();
	program_renew_exit_handler(measurement->program);
	enter_phase(measurement, from, PHASE_IDLE);
}

static void clean_up_abandoned(struct measurement *measurement)
{
	if (measurement->phase != PHASE_ABANDONED)
		return;

	bool is_entered = context_enter(measurement->plan.context->handle);
	if (measurement->is_guarded)
		undisturbed_stop_guard(measurement);
	clean_up(measurement, PHASE_ABANDONED);
	if (is_entered)
		context_leave();
}

static int64_t patience_ns(const struct measurement *measurement)
{
	if (!measurement->expects_blocked_work)
		return STALL_NS;
	return measurement->has_blocked_kernel || measurement->has_met_blocked_work
		       ? SHORT_DRAIN_NS
		       : SUSPICIOUS_DRAIN_NS;
}

static void note_failed_wait(struct measurement *measurement)
{
	measurement->expects_blocked_work = true;
	measurement->has_met_blocked_work |= !measurement->has_blocked_kernel;
}

void measurement_wait_for_other_calls(struct measurement *measurement)
{
	struct call_lock *lock = &measurement->program->lock;

	if (!measurement->expects_blocked_work)
		call_lock_wait_for_other_calls(lock);
	else if (!call_lock_wait_for_quiet(lock, patience_ns(measurement)))
		note_failed_wait(measurement);
}

static bool drain_earlier_work(struct measurement *measurement)
{
	bool is_drained = context_drain_all(measurement->program, patience_ns(measurement));

	if (is_drained)
		measurement->expects_blocked_work = measurement->has_blocked_kernel = false;
	else
		note_failed_wait(measurement);
	return is_drained;
}

enum reason measurement_open(struct measurement *measurement, struct measurement_plan plan,
			     const struct step *first)
{
	struct counters *counters = &measurement->counters;
	enum reason why;

	if (!drain_earlier_work(measurement))
		return REASON_EARLIER_WORK;
	pauses_expect(measurement->program, 0);
	clean_up_abandoned(measurement);
	timing_stop(measurement->timing);
	if (counters->context && counters->context != plan.context)
		counters_release(counters);
	if ((why = counters_why_not_now(counters)))
		return why;
	if (!measurement_reserve_launch(measurement))
		return REASON_NO_HOST_MEMORY;

	enter_phase(measurement, PHASE_IDLE, PHASE_PROGRAM_RUN);
	measurement->serial++;
	measurement->plan = plan;
	measurement->outlook =
		measurement_wants_replay(plan.context) || plan.own_run == OWN_RUN_NEVER_COUNTED
			? OUTLOOK_REPLAY
			: OUTLOOK_OWN_RUN_ONLY;
	measurement->missing_reason = NO_REASON;
	measurement->must_release = false;
	measurement->pass = 0;
	prepare_memory(measurement, first);
	why = start_own_run(measurement, first);
	if (!why && measurement_will_replay(measurement)) {
		measurement_give_up(measurement, snapshot_before_run(&measurement->snapshot));
		why = undisturbed_open_guard(measurement);
	}
	if (why) {
		measurement->must_release = true;
		clean_up(measurement, PHASE_PROGRAM_RUN);
	}
	return why;
}

bool measurement_reserve_launch(struct measurement *measurement)
{
	return vector_reserve(&measurement->launches);
}

void measurement_add_launch(struct measurement *measurement, struct launch *launch)
{
	measurement->launches.items[measurement->launches.count++] =
		(struct measured_launch){ measurement->log.steps.count - 1, launch->function,
					  .is_profiled = !launch->is_unprofiled, .is_wanted = true,
					  .shared_config_bytes = RESOURCE_UNKNOWN };
	window_launches_add(launch);
}

static bool end_own_run(struct measurement *measurement)
{
	if (measurement->plan.own_run == OWN_RUN_COUNTED)
		return counters_stop_pass(&measurement->counters, true,
					  measurement->launches.count);
	return measurement->is_guarded ? undisturbed_stop_guard(measurement)
				       : !api.cuCtxSynchronize();
}

static bool gpu_spared_host(void *data)
{
	struct measurement *measurement = data;

	return measurement->plan.tried_words ? measurement->has_spared_host
					     : undisturbed_spared_host(measurement);
}

/* Gives up unless it is proven that a replay can be undone. */
static void prove(struct measurement *measurement)
{
	if (!end_own_run(measurement))
		measurement_spoil(measurement, REASON_OWN_RUN_FAILED);
	if (measurement_will_replay(measurement))
		measurement_give_up(measurement, snapshot_after_run(&measurement->snapshot));
	counters_choose(&measurement->counters, ACU__SOURCE_PASS__NO_SOURCE_PASS);
	watchdog_disarm(&measurement->watchdog);
	/* A trial needs the answer even if the launch is not replayed. */
	if (measurement->plan.tried_words && measurement->is_guarded &&
	    measurement->outlook != OUTLOOK_SPOILT)
		undisturbed_spared_host(measurement);
	if (measurement_will_replay(measurement) && !measurement->launches.count)
		measurement->outlook = OUTLOOK_OWN_RUN_ONLY;
	if (measurement_will_replay(measurement))
		measurement_give_up(measurement, snapshot_seal(&measurement->snapshot,
							       gpu_spared_host, measurement));
}

static char *explain(struct measurement *measurement, char text[EXPLANATION_BYTES])
{
	const char *words = counters_explain(&measurement->counters, measurement->missing_reason);
	bool has_other_mode =
		measurement->outlook == OUTLOOK_OWN_RUN_ONLY &&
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

/* Of the program's run, if that is all there is. */
static unsigned send_own_pass(struct measurement *measurement)
{
	if (measurement->outlook == OUTLOOK_SPOILT ||
	    measurement->plan.own_run != OWN_RUN_COUNTED ||
	    device_plan_of(measurement)->source_pass || !measurement->launches.count)
		return 0;
	if (counters_send(&measurement->counters, measurement->launches.count))
		return 1;
	measurement_spoil(measurement, REASON_MISCOUNTED);
	return 0;
}

static void report(struct measurement *measurement, Acu__WindowEnd end)
{
	size_t count = measurement->launches.count;
	char text[EXPLANATION_BYTES];
	bool lease_wanted;

	end.undisturbed_ns = calloc(count + 1, sizeof(*end.undisturbed_ns));
	end.skips_source = calloc(count + 1, sizeof(*end.skips_source));
	end.shared_config_bytes = calloc(count + 1, sizeof(*end.shared_config_bytes));
	for (size_t i = 0;
	     end.undisturbed_ns && end.shared_config_bytes && end.skips_source && i < count; i++) {
		const struct measured_launch *launch = &measurement->launches.items[i];

		end.undisturbed_ns[end.n_undisturbed_ns++] = launch->undisturbed_ns;
		end.shared_config_bytes[end.n_shared_config_bytes++] = launch->shared_config_bytes;
		end.skips_source[end.n_skips_source++] = launch->skips_source;
	}
	end.first_pass = measurement->pass;
	if (measurement->plan.fast_plan)
		end.group = ACU__COUNTER_GROUP__FAST_COUNTERS;
	end.missing_reason = explain(measurement, text);
	link_call_acknowledged(AGENT_MESSAGE(WINDOW_END, window_end, &end), &lease_wanted);
	measurement->must_release |= lease_wanted && measurement_has_had_its_turn(measurement);
	free(end.undisturbed_ns);
	free(end.skips_source);
	free(end.shared_config_bytes);
}

/* Returns why launches may lack source counters. */
static enum reason replay_and_restore(struct measurement *measurement, const struct replay *replay)
{
	struct snapshot *snapshot = &measurement->snapshot;
	/* A device-wide counter may show another process's accesses. */
	bool can_tell =
		measurement->has_spared_host && !device_plan_of(measurement)->is_device_wide;
	const struct pinned_copy pinned =
		can_tell ? pinned_copy_take(&snapshot->store) : (struct pinned_copy){ 0 };
	CUdevice device = measurement->plan.context->device->ordinal;

	function_attributes_raise(&measurement->lowered_limits, device);

	enum reason why = replay->make_passes(replay->owner);
	function_attributes_put_back(&measurement->lowered_limits, device);
	if (!snapshot_restore(snapshot) ||
	    (pinned.context && undisturbed_replay_touched_host() && !pinned_copy_put_back(&pinned)))
		link_abandon_program(api.cuCtxSynchronize() ? WHY_CONTEXT_FAILED : WHY_NOT_UNDONE);
	return why;
}

void measurement_close(struct measurement *measurement, const struct replay *replay)
{
	bool is_entered = context_enter(measurement->plan.context->handle);
	bool was_to_replay = measurement_will_replay(measurement);
	Acu__WindowEnd end = ACU__WINDOW_END__INIT;

	window_launches_send();
	enter_phase(measurement, PHASE_PROGRAM_RUN, PHASE_PROOF);
	prove(measurement);
	if (was_to_replay)
		replay->after_proof(replay->owner);

	enter_phase(measurement, PHASE_PROOF, PHASE_REPLAY);
	if (measurement_will_replay(measurement))
		end.source_missing_reason =
			(char *)reason_text(replay_and_restore(measurement, replay));
	else
		end.passes = send_own_pass(measurement);
	report(measurement, end);

	clean_up(measurement, PHASE_REPLAY);
	if (is_entered)
		context_leave();
}

void measurement_abandon(struct measurement *measurement, enum reason why)
{
	enter_phase(measurement, PHASE_PROGRAM_RUN, PHASE_ABANDONED);
	measurement_spoil(measurement, why);
	measurement_note_blocked_work(measurement);
	call_log_clear(&measurement->log);
	window_launches_send();
	report(measurement, (Acu__WindowEnd)ACU__WINDOW_END__INIT);
}

void measurement_prepare_sampler(struct measurement *measurement, struct context *context)
{
	const struct warp_sampler *sampler = &measurement->counters.source.sampler;
	const Acu__DevicePlan *plan = context->device->plan;
	struct program *program = measurement->program;

	if (!plan->samples_warps || !plan->passes || !measurement_wants_replay(context) ||
	    (sampler->is_enabled && sampler->context == context->handle) || filter_is_spent(0) ||
	    measurement->phase != PHASE_IDLE || measurement_why_impossible(program) ||
	    counters_why_not_now(&measurement->counters) ||
	    !context_drain_all(program, measurement->expects_blocked_work ? IDLE_DRAIN_NS
									  : SUSPICIOUS_DRAIN_NS))
		return;
	timing_stop(measurement->timing);
	undisturbed_enable_sampler(measurement, context, COUNT_KERNELS);
	measurement->are_counters_due = false;
	measurement->closed_ns = clock_now_ns();
}

bool measurement_blocks_timing(const struct measurement *measurement)
{
	return measurement->counters.context != NULL;
}

/* Releasing waits for the GPU, where even a launch that was not profiled may be waiting for us. */
static bool would_release_block(struct measurement *measurement)
{
	struct program *program = measurement->program;

	if (measurement->phase == PHASE_ABANDONED)
		return program->capture_count || !call_lock_is_quiet(&program->lock) ||
		       !context_drain_all(program, IDLE_DRAIN_NS);
	return measurement->counters.context &&
	       (program->capture_count || !drain_earlier_work(measurement));
}

void measurement_release(struct measurement *measurement, bool must)
{
	if (measurement->is_beyond_release || (!must && would_release_block(measurement)))
		return;
	clean_up_abandoned(measurement);
	counters_release(&measurement->counters);
}

void measurement_tick(struct measurement *measurement)
{
	bool is_idle = measurement->phase == PHASE_IDLE;

	snapshot_tick(&measurement->snapshot);
	if (measurement->phase == PHASE_ABANDONED)
		measurement_release(measurement, false);
	if (!measurement->counters.context ||
	    !(is_idle || measurement->plan.own_run != OWN_RUN_COUNTED))
		return;

	bool is_wanted = counters_are_wanted();
	int64_t idle_ns = is_idle ? clock_now_ns() - measurement->closed_ns : 0;
	measurement->are_counters_due =
		idle_ns > (is_wanted ? IDLE_WANTED_COUNTERS_NS : IDLE_COUNTERS_NS) ||
		(is_wanted && measurement_has_had_its_turn(measurement)) ||
		(is_idle && filter_is_spent(0));
	/* Returning them waits for the GPU, which we must not do behind the program's back. */
	if (is_idle && measurement->are_counters_due &&
	    call_lock_is_quiet(&measurement->program->lock) &&
	    context_drain_all(measurement->program, SHORT_DRAIN_NS))
		counters_release(&measurement->counters);
}

void measurement_finish(struct measurement *measurement)
{
	counters_finish(&measurement->counters);
	snapshot_finish(&measurement->snapshot);
	free(measurement->launches.items);
	free(measurement->lowered_limits.items);
}
