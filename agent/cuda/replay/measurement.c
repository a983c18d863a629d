#include "agent/cuda/replay/measurement.h"

#include "agent/cuda/activity/timing.h"
#include "agent/cuda/kernels/cache.h"
#include "agent/cuda/kernels/hash.h"
#include "agent/cuda/program/call_lock.h"
#include "agent/cuda/program/exit_handler.h"
#include "agent/cuda/replay/rotation.h"
#include "agent/cuda/replay/watchdog.h"
#include "agent/cuda/snapshot/snapshot.h"
#include "agent/cuda/source/source_passes.h"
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
#define SPANS_MAX 32

struct round round_now;

static struct {
	enum counted counted;
	enum first_run first_run;
	bool has_tools;
	bool is_spoilt;
	bool must_release;
	bool are_counters_due;
	int64_t closed_ns;
} state;

bool round_wants_replay(const struct context *context)
{
	const Acu__DevicePlan *plan = context->device->plan;

	return (plan->passes > 1 || plan->samples_warps || plan->counts_instructions) &&
	       (settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__KERNEL ||
		settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__RANGE);
}

static bool has_had_its_turn(void)
{
	return clock_now_ns() - counters_held_since_ns() > TURN_NS;
}

static bool drain(void)
{
	static bool last_drain_failed;

	last_drain_failed = !context_drain_all(clock_now_ns() +
					       (last_drain_failed ? REPEATED_DRAIN_NS : DRAIN_NS));
	return !last_drain_failed;
}

/* Starting the counters takes longer the more they can hold. */
static unsigned window_size(enum counted counted)
{
	uint64_t size = settings->flush_caches ? 1 : settings->replay_window;
	uint64_t count = settings->filter->count;

	if (counted == COUNT_SPANS && size > SPANS_MAX)
		size = SPANS_MAX;
	return count && count < size / 2 ? 2 * count : size;
}

void round_give_up(const char *why)
{
	if (round_now.will_replay && why) {
		round_now.will_replay = false;
		round_now.missing_reason = why;
	}
}

static const char *objection_or(const char *why)
{
	return counters_objection() ? counters_objection() : why;
}

void round_spoil(const char *why)
{
	round_now.will_replay = false;
	if (!state.is_spoilt)
		round_now.missing_reason = objection_or(why);
	state.is_spoilt = state.must_release = true;
}

/* The first launch of a pass is slow to start, which these would count. */
static bool needs_opening_launch(const struct context *context, enum counted counted)
{
	return counted == COUNT_SPANS || context->device->plan->is_device_wide;
}

static void prepare_memory(const struct round_plan *plan)
{
	round_now.will_replay =
		round_wants_replay(plan->context) || plan->first_run == FIRST_RUN_UNCOUNTED;
	round_give_up(plan->hazard);
	state.has_tools = (round_now.will_replay || settings->flush_caches ||
			   needs_opening_launch(plan->context, plan->counted)) &&
			  context_prepare_replay(plan->context);
	if (!state.has_tools)
		round_give_up("not replayed, as the GPU would not load the agent's code");
	if (round_now.will_replay)
		round_give_up(snapshot_open(plan->context, plan->first, plan->watches_host));
	if (!round_now.will_replay)
		snapshot_close();
}

static unsigned choose_pass(const struct round_plan *plan)
{
	if (!round_now.will_replay && plan->first->rotation)
		return rotation_choose_pass(plan->first->rotation, counters_next_pass());
	return plan->context->device->plan->pass;
}

/* Also so that our own copies do not show up as the first launch's writes. */
static bool chill_caches(void)
{
	if (!round_now.will_replay && !settings->flush_caches)
		return true;
	return (state.has_tools && cache_evict(round_now.context)) || !settings->flush_caches;
}

static bool start_pass(void)
{
	if (!counters_start_pass())
		return false;
	if (needs_opening_launch(round_now.context, state.counted) && state.has_tools)
		sweep_nothing(round_now.context);
	return true;
}

static const char *start_first_run(void)
{
	if (state.first_run == FIRST_RUN_UNCOUNTED)
		return round_now.missing_reason;
	if (!counters_rewind_to(round_now.pass))
		return "the GPU failed as the counters started";
	if (!chill_caches())
		return "the caches could not be flushed";
	counters_choose(round_now.context->device->plan->source_pass);
	return start_pass() ? NULL : objection_or("the GPU failed as the counters started");
}

const char *round_open(const struct round_plan *plan)
{
	if (!drain())
		return "earlier work was still running, so the counters would have included it";
	timing_stop();

	const char *why =
		counters_acquire(plan->context, plan->counted, window_size(plan->counted));
	if (why)
		return why;

	round_now.context = plan->context;
	round_now.serial++;
	round_now.missing_reason = NULL;
	state.counted = plan->counted;
	state.first_run = plan->first_run;
	state.is_spoilt = state.must_release = false;
	prepare_memory(plan);
	round_now.pass = choose_pass(plan);
	why = start_first_run();
	if (why) {
		state.must_release = true;
		round_close();
	} else if (round_now.will_replay) {
		round_give_up(snapshot_before_run());
	}
	return why;
}

void round_add_launch(struct launch *launch)
{
	Acu__Launch message = launch_message(launch);

	round_now.launch_count++;
	link_send(AGENT_MESSAGE(WINDOW_LAUNCH, window_launch, &message));
}

static void suspect_launch(uint32_t place)
{
	for (size_t i = 0; i < round_now.steps.count; i++) {
		const struct step *step = &round_now.steps.items[i];

		if (call_launches(step->kind) && !place-- && step->rotation)
			step->rotation->touches_host = true;
	}
}

static bool gpu_spared_host(void)
{
	Acu__Empty empty = ACU__EMPTY__INIT;

	if (state.first_run == FIRST_RUN_UNCOUNTED || !counters_send(round_now.launch_count))
		return false;

	Acu__WorkerReply *reply =
		link_call(AGENT_MESSAGE(HOST_ACCESS_CHECK, host_access_check, &empty));
	const Acu__HostAccess *access =
		reply && reply->kind_case == ACU__WORKER_REPLY__KIND_HOST_ACCESS
			? reply->host_access
			: NULL;
	bool is_spared = access && !access->n_launches;

	for (size_t i = 0; access && i < access->n_launches; i++)
		suspect_launch(access->launches[i]);
	message_free(reply);
	return is_spared;
}

void round_end_first_run(void)
{
	bool is_counted = state.first_run != FIRST_RUN_UNCOUNTED;

	if (round_now.will_replay)
		round_give_up(snapshot_after_run());
	if (is_counted ? !counters_stop_first_pass(round_now.launch_count)
		       : api.cuCtxSynchronize() != CUDA_SUCCESS)
		round_spoil("the GPU failed during the first pass");
	counters_choose(ACU__SOURCE_PASS__NO_SOURCE_PASS);
	watchdog_disarm();
	round_now.will_replay &= round_now.launch_count || !is_counted;
	if (round_now.will_replay)
		round_give_up(snapshot_seal(gpu_spared_host));
}

bool round_issue_step(const struct step *step)
{
	return (!step->kernel || counters_mark_kernel(KERNEL_BEGINS)) &&
	       !step_issue(step, round_now.context->stream) &&
	       (!step->kernel || counters_mark_kernel(KERNEL_ENDS));
}

static bool replay_pass(const struct replay *replay, bool is_first)
{
	if (!link_is_up() || !snapshot_rewind() || !chill_caches())
		return false;
	if (replay->lead_in && (!replay->lead_in() || (settings->flush_caches && !chill_caches())))
		return false;
	if (!start_pass())
		return false;

	bool is_issued = replay->issue();
	bool is_stopped =
		is_first ? counters_stop_first_pass(round_now.launch_count) : counters_stop_pass();
	is_issued = is_issued && (!replay->lead_out || replay->lead_out());
	watchdog_disarm();
	return is_issued && is_stopped;
}

/* Returns how many passes, from the first, can be trusted. */
static unsigned replay_passes(const struct replay *replay)
{
	unsigned planned = round_now.context->device->plan->passes;
	unsigned passes = state.first_run == FIRST_RUN_KEPT;

	if (passes || counters_rewind_to(0))
		while (passes < planned && replay_pass(replay, !passes))
			passes++;
	if (passes < planned) {
		api.cuCtxSynchronize();
		round_spoil("a replay pass failed");
		/* A pass that acud withholds takes nothing from those before it. */
		if (!counters_objection())
			passes = 0;
	}
	return passes;
}

static bool replay_once_more(const struct replay *replay)
{
	if (replay_pass(replay, false))
		return true;
	api.cuCtxSynchronize();
	state.must_release = true;
	return false;
}

void round_report(const struct replay *replay)
{
	Acu__WindowEnd end = ACU__WINDOW_END__INIT;
	bool is_replayed = round_now.will_replay;
	bool lease_wanted;

	if (is_replayed)
		end.passes = replay_passes(replay);
	else
		end.passes = !state.is_spoilt && state.first_run != FIRST_RUN_UNCOUNTED &&
			     !round_now.context->device->plan->source_pass;
	if (end.passes && round_now.launch_count && !counters_send(round_now.launch_count)) {
		round_spoil("CUPTI measured another number of launches than were made");
		end.passes = 0;
	}
	if (round_now.will_replay)
		end.source_missing_reason = (char *)source_passes_make(replay, replay_once_more);
	if (is_replayed && !snapshot_restore())
		link_abandon_program("a replay changed its memory, and that could not be undone");
	end.first_pass = round_now.pass;
	end.missing_reason = (char *)round_now.missing_reason;
	link_call_acknowledged(AGENT_MESSAGE(WINDOW_END, window_end, &end), &lease_wanted);
	state.must_release |= lease_wanted && has_had_its_turn();
	round_now.launch_count = 0;
}

void round_close(void)
{
	snapshot_close();
	if (state.must_release || filter_is_spent(0) || counters_are_stopped() ||
	    !counters_rewind_to(counters_next_pass()))
		counters_release();
	while (round_now.steps.count)
		step_finish(&round_now.steps.items[--round_now.steps.count]);
	round_now.context = NULL;
	state.are_counters_due = false;
	state.closed_ns = clock_now_ns();
	exit_handler_renew();
}

bool round_depends_on_attribute(CUfunction function, CUfunction_attribute attribute, int value)
{
	for (size_t i = 0; round_now.will_replay && i < round_now.steps.count; i++) {
		const struct step *step = &round_now.steps.items[i];
		int present;

		if (!step->kernel ||
		    (step->kernel->handle != function && step->kernel->loaded != function))
			continue;
		/* Libraries set the same value before every launch. */
		if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
			return api.cuFuncGetAttribute(&present, attribute, step->kernel->loaded) ||
			       present != value;
		if (step->config.sharedMemBytes > (unsigned)value)
			return true;
	}
	return false;
}

void round_tick(void)
{
	Acu__Empty empty = ACU__EMPTY__INIT;
	bool lease_wanted;

	snapshot_tick();
	if (round_now.context || !counters_holder())
		return;
	link_call_acknowledged(AGENT_MESSAGE(LEASE_CHECK, lease_check, &empty), &lease_wanted);

	int64_t idle_ns = clock_now_ns() - state.closed_ns;
	state.are_counters_due =
		idle_ns > (lease_wanted ? IDLE_WANTED_COUNTERS_NS : IDLE_COUNTERS_NS) ||
		(lease_wanted && has_had_its_turn()) || filter_is_spent(0);
	/* Returning them waits for the GPU, which we must not do behind the target's back. */
	if (state.are_counters_due && gate_is_quiet() &&
	    context_drain_all(clock_now_ns() + REPEATED_DRAIN_NS))
		counters_release();
}

bool round_has_counters_due(void)
{
	return state.are_counters_due;
}
