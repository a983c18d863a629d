#include "agent/cuda/intercept/profiler.h"

#include "agent/base/exit.h"
#include "agent/cuda/activity/records.h"
#include "agent/cuda/activity/timing.h"
#include "agent/cuda/intercept/detach.h"
#include "agent/cuda/intercept/launch_call.h"
#include "agent/cuda/intercept/second_profiler.h"
#include "agent/cuda/kernels/cache.h"
#include "agent/cuda/program/call_lock.h"
#include "agent/cuda/program/exit_handler.h"
#include "agent/cuda/program/memory.h"
#include "agent/cuda/replay/launch_info.h"
#include "agent/cuda/replay/measurement.h"
#include "agent/cuda/replay/nodes.h"
#include "agent/cuda/replay/range.h"
#include "agent/cuda/replay/watchdog.h"
#include "agent/cuda/replay/window.h"
#include "agent/cuda/snapshot/snapshot.h"
#include "agent/cuda/source/instrument.h"
#include "agent/link/link.h"
#include "agent/session/filter.h"
#include "agent/session/timed_launches.h"
#include "proto/support/clock.h"

/* The driver rounds allocations up and needs room for their page tables. */
#define ALLOCATION_MARGIN_BYTES (256UL << 20)
#define FINAL_DRAIN_NS (2 * NS_PER_SECOND)

static bool is_finished;

/* `why_void` is for a range that has to be left before its end. */
static void stand_down(const char *why_void)
{
	window_close();
	span_cut_short(why_void);
	counters_release();
}

/* Our copies and CUPTI's buffers must never be why an allocation of the target fails. */
static void make_room(size_t bytes)
{
	size_t free_bytes, total_bytes;

	if (!(counters_holder() || (settings->flush_caches && api.has_memory)) ||
	    context_capture_count ||
	    (!api.cuMemGetInfo(&free_bytes, &total_bytes) && free_bytes >= bytes &&
	     free_bytes - bytes >= ALLOCATION_MARGIN_BYTES))
		return;
	stand_down("the program needed the memory that measuring it took");
	context_visit_all(cache_release);
}

static enum disposition enter_transfer(enum call_kind kind, const CUpti_CallbackData *call,
				       struct step *step)
{
	*step = step_from_transfer(kind, call->functionParams);
	return window_admit_transfer(call->context, step) ? RECORDED : MARKED;
}

static enum disposition enter_set_attribute(const CUpti_CallbackData *call, CUfunction function,
					    CUfunction_attribute attribute, int value)
{
	if (!round_depends_on_attribute(function, attribute, value))
		return GATED;
	span_meet_unsupported(call);
	return MARKED;
}

/* Such work may wait for another process, which might be waiting for our lease. */
static void enter_foreign_work(const CUpti_CallbackData *call)
{
	if (span_is_open())
		span_meet_unsupported(call);
	else
		stand_down(NULL);
}

static enum disposition enter_unprofiled_launch(const CUpti_CallbackData *call)
{
	static bool has_said_so;

	enter_foreign_work(call);
	if (span_is_open())
		return MARKED;
	if (filter_is_on() && !has_said_so)
		link_note_loss("Launches made by %s are not profiled.", call->functionName);
	has_said_so |= filter_is_on();
	filter_count(VERDICT_UNSUPPORTED);
	return MARKED;
}

static void enter_unload(void)
{
	window_close();
	if (!context_capture_count)
		kernel_inspect_noticed();
	kernel_forget_all();
}

static enum disposition decide(enum call_kind kind, CUpti_CallbackId id,
			       const CUpti_CallbackData *call, struct pending_call *pending)
{
	const cuFuncSetAttribute_params *function = call->functionParams;
	const cuKernelSetAttribute_params *kernel = call->functionParams;

	if (span_is_the_unit() &&
	    (call_launches(kind) || call_transfers(kind) || call_waits(kind) || call_orders(kind)))
		return span_enter(id, call, pending);
	if (call_launches(kind))
		return launch_call_enter(id, call, pending);

	switch (kind) {
	case CALL_UNPROFILED_LAUNCH:
		return enter_unprofiled_launch(call);
	case CALL_FILL_8:
	case CALL_FILL_16:
	case CALL_FILL_32:
	case CALL_COPY:
		return enter_transfer(kind, call, &pending->step);
	case CALL_HARMLESS:
	case CALL_OBSERVED:
	case CALL_ALLOCATE:
		return GATED;
	case CALL_SET_FUNCTION_ATTRIBUTE:
		return enter_set_attribute(call, function->hfunc, function->attrib,
					   function->value);
	case CALL_SET_KERNEL_ATTRIBUTE:
		return enter_set_attribute(call, (CUfunction)kernel->kernel, kernel->attrib,
					   kernel->val);
	case CALL_PROFILER_START:
	case CALL_PROFILER_STOP:
		filter_switch(kind == CALL_PROFILER_START);
		if (span_is_the_unit())
			span_on_profiler_call(kind == CALL_PROFILER_START);
		return MARKED;
	case CALL_UNLOAD:
		span_meet_unsupported(call);
		enter_unload();
		return MARKED;
	case CALL_DESTROY_CONTEXT:
		span_meet_context_end(call->functionName);
		stand_down(NULL);
		enter_unload();
		return MARKED;
	case CALL_BEGIN_CAPTURE:
		stand_down("it begins a stream capture, which a range must not");
		/* A device cannot be introduced during the capture, when other streams may launch.
		 */
		if (filter_is_on() && !filter_is_spent(0))
			sighting_find_context(&(struct sighting){ .call = call });
		context_capture_count++;
		return MARKED;
	case CALL_FOREIGN_WORK:
		enter_foreign_work(call);
		context_may_be_stalled = !api_why_no_replay();
		return MARKED;
	default:
		span_meet_unsupported(call);
		return MARKED;
	}
}

/* A session that cannot replay has no use for the memory map. */
static bool is_followed(const struct call_rule *rule)
{
	return rule->serves_timing || !api_why_no_replay();
}

/* A call in progress may be a launch that has been accepted, but not yet handed on. */
static void say_goodbye_if_done(void)
{
	if (gate_is_quiet() && !gate_has_waiters() && !window_is_open() && !span_is_open() &&
	    !timed_launches_are_waiting() && !flush_is_under_way())
		link_expect_no_more(LINK_CUDA);
}

static void unlock_and_collect(bool wants_to)
{
	bool collects = wants_to && timing_prepare_to_collect();

	say_goodbye_if_done();
	gate_unlock();
	if (!collects)
		return;
	timing_collect();
	gate_lock();
	say_goodbye_if_done();
	gate_unlock();
}

void intercept_enter(CUpti_CallbackId id, const CUpti_CallbackData *call,
		     struct pending_call *pending)
{
	const struct call_rule *rule = calls_rule(id);

	gate_lock_politely();
	if (is_finished) {
		pending->disposition = IGNORED;
		gate_unlock();
		retirement_let_finish(rule->kind);
		return;
	}
	if (rule->demand)
		make_room(rule->demand(call));
	pending->disposition = decide(rule->kind, id, call, pending);

	/* With no window to protect, nothing is worth holding up other threads for. */
	if (pending->disposition == GATED && !window_is_open())
		pending->disposition = MARKED;
	if (keeps_gate(pending->disposition))
		return;

	window_make_way(rule->kind);
	if (rule->before && is_followed(rule))
		rule->before(call);
	gate_mark_call();
	unlock_and_collect(rule->kind == CALL_DESTROY_CONTEXT);
	if (rule->kind == CALL_FOREIGN_WORK)
		flush_await();
}

/* A waiter is a launch that has taken its place in the count, but is not yet made. */
static bool has_nothing_to_do(void)
{
	return filter_is_spent(0) && !counters_holder() && !span_is_open() && !timing_is_on() &&
	       !gate_has_waiters();
}

static void settle(CUpti_CallbackId id, const CUpti_CallbackData *call,
		   struct pending_call *pending, bool has_succeeded)
{
	struct launch *launch = call_launches(calls_rule(id)->kind) ? &pending->launch : NULL;

	switch (pending->disposition) {
	case RECORDED:
		if (!has_succeeded && launch && !launch->is_unprofiled)
			filter_take_back();
		(has_succeeded ? window_commit : window_cancel)(&pending->step, launch);
		break;
	case DESCRIBED:
		if (has_succeeded)
			timed_launches_report(launch);
		else
			filter_take_back();
		break;
	case TIMED:
		if (!has_succeeded) {
			filter_take_back();
			timed_launches_cancel(call->correlationId);
		}
		break;
	case TIMED_NODES:
	case RECORDED_NODES:
		nodes_exit(pending, call->correlationId, has_succeeded);
		break;
	case SPANNED:
		span_exit(id, pending, has_succeeded);
		break;
	default:
		break;
	}
}

void intercept_exit(CUpti_CallbackId id, const CUpti_CallbackData *call,
		    struct pending_call *pending)
{
	const struct call_rule *rule = calls_rule(id);
	CUresult result = *(const CUresult *)call->functionReturnValue;

	if (pending->disposition == IGNORED)
		return;
	/* A program may make millions of launches that the filters leave out. */
	if (pending->disposition == MARKED && call_launches(rule->kind) &&
	    !retirement_is_wanted()) {
		gate_unmark_call();
		return;
	}
	if (!keeps_gate(pending->disposition)) {
		gate_lock();
		gate_unmark_call();
	}
	settle(id, call, pending, !result);
	if (context_capture_count && call_ends_capture(rule->kind, result))
		context_capture_count--;
	if (!result && rule->after && is_followed(rule))
		rule->after(call);
	if (rule->kind == CALL_UNLOAD)
		memory_distrust_globals();
	if (context_is_exiting && call_launches(rule->kind))
		exit_handler_renew();
	if (settings->flush_caches && call_waits(rule->kind) && has_nothing_to_do() &&
	    !context_capture_count && !context_may_be_stalled)
		context_visit_all(cache_release);

	bool retires = retirement_is_wanted() && !is_finished && !context_is_exiting &&
		       has_nothing_to_do() && retirement_is_safe(rule->kind);
	is_finished |= retires;
	unlock_and_collect(call_waits(rule->kind));
	if (retires)
		retirement_carry_out();
	else if (call_waits(rule->kind))
		rival_watch();
}

void intercept_range_change(void)
{
	gate_lock_politely();
	span_on_range_change();
	gate_unlock();
}

void intercept_context_created(CUcontext context)
{
	gate_lock();
	context_find(context);
	gate_unlock();
}

void intercept_context_ending(CUcontext context)
{
	gate_lock();
	bool is_in_use =
		span_is_open() || (counters_holder() && counters_holder()->handle == context);

	span_meet_context_end("the end of a context");
	if (is_in_use)
		stand_down(NULL);

	struct context *known = context_find(context);
	if (known)
		instruction_counter_leave_context(known);
	memory_remove_context(context);
	context_forget(context);
	gate_unlock();
}

bool intercept_tick(void)
{
	gate_lock();
	if (!is_finished && !context_is_exiting && !context_capture_count) {
		window_tick();
		round_tick();
		timing_tick();
		if (has_nothing_to_do() && api_why_no_replay())
			is_finished = true;
		else if (has_nothing_to_do())
			retirement_offer();
	}
	if (is_finished)
		watchdog_retire();

	bool goes_on = !is_finished && !context_is_exiting;
	unlock_and_collect(goes_on);
	return goes_on;
}

void intercept_finish(void)
{
	gate_lock();
	if (is_finished) {
		gate_unlock();
		return;
	}
	exit_begin();
	context_is_exiting = true;
	stand_down(NULL);
	context_visit_all(instruction_counter_leave_device);
	snapshot_free_host_copies();
	gate_unlock();
	for (int64_t end = clock_now_ns() + FINAL_DRAIN_NS;
	     timed_launches_are_waiting() && clock_now_ns() < end; clock_sleep_ns(NS_PER_MS)) {
		gate_lock();
		unlock_and_collect(true);
	}
	timing_give_up();
	flush_await();
	link_expect_no_more(LINK_CUDA);
}
