#include "agent/cuda/intercept/tracer.h"

#include <stdlib.h>

#include "agent/base/exit.h"
#include "agent/cuda/activity/events.h"
#include "agent/cuda/activity/records.h"
#include "agent/cuda/driver/calls.h"
#include "agent/cuda/intercept/work_calls.h"
#include "agent/cuda/program/call_lock.h"
#include "agent/cuda/program/context.h"
#include "agent/session/session.h"
#include "agent/trace/delivery.h"
#include "agent/trace/trace.h"
#include "proto/support/clock.h"

#define FLUSH_INTERVAL_NS (200 * NS_PER_MS)
#define FINAL_DRAIN_NS (2 * NS_PER_SECOND)
/* After a wait: more than another process's turn on the GPU, unless that was last in vain. */
#define WAIT_DRAIN_NS (5 * NS_PER_MS)
#define BUSY_DRAIN_NS (250 * NS_PER_US)

static atomic_bool is_finished;
static struct ticker collections;
/* The thread whose exit handler has asked for the last events, or 0. */
static atomic_uint exiting_thread;

static struct {
	_Atomic CUpti_SubscriberHandle subscriber;
	atomic_bool is_followed;
	/* Calls that give the GPU work. */
	atomic_uint begun;
	atomic_uint ended;
	/* `begun` as it was when all work was last known to be in the outbox. */
	atomic_uint collected;
	/* What activity_kernel_count() should reach, during the exit. */
	_Atomic uint64_t due_kernels;
} work;

bool tracer_start(void)
{
	session_join_trace(settings);

	CUptiResult result = activity_open();
	if (result) {
		link_note("A process is not traced: CUPTI answers %s.", api_result_name(result));
		return false;
	}
	if (trace_is_on() && (result = activity_switch(true)))
		link_note("Some kinds of event are not traced: CUPTI answers %s.",
			  api_result_name(result));
	delivery_expect_work(LINK_CUDA);
	return true;
}

void tracer_follow_work(CUpti_SubscriberHandle subscriber)
{
	work.subscriber = subscriber;
	if (!exit_may_be_abrupt())
		return;
	work.is_followed = work_calls_subscribe(subscriber);
	if (work.is_followed)
		delivery_has_all_work(LINK_CUDA);
}

/* A handler that is added during the exit runs as soon as the present one returns. */
static void resume_during_exit(void)
{
	gate_lock();
	is_finished = false;
	exiting_thread = 0;
	work.due_kernels = activity_kernel_count();
	activity_switch(true);
	gate_unlock();
	atexit(tracer_finish);
}

static void on_work_call(struct work_call role, const CUpti_CallbackData *call)
{
	if (call->callbackSite == CUPTI_API_ENTER) {
		if (!role.gives_work)
			return;
		work.begun++;
		if (trace_is_on())
			delivery_expect_work(LINK_CUDA);
		if (is_finished && exiting_thread == trace_thread() && trace_is_on() &&
		    link_is_up())
			resume_during_exit();
		return;
	}
	work.ended += role.gives_work;
	if (*(const CUresult *)call->functionReturnValue || is_finished)
		return;
	if (role.is_kernel && exit_has_begun() && trace_has(ACU__TRACE_KIND__TRACE_KERNEL) &&
	    trace_is_on() && !context_capture_count)
		work.due_kernels++;
	if (role.waits && !exiting_thread)
		delivery_after_wait(&collections);
}

/* See flush.h. Nor may we poll a context while the driver ends it, as it waits for the gate. */
static void forbid_flushes(enum call_kind kind)
{
	gate_lock();
	gate_mark_call();
	context_capture_count += kind == CALL_BEGIN_CAPTURE;
	if (kind == CALL_FOREIGN_WORK)
		context_may_be_stalled = !api_why_no_replay();
	gate_unlock();
	flush_await();
}

void tracer_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
	enum call_kind kind = calls_rule(id)->kind;
	bool is_switch = kind == CALL_PROFILER_START || kind == CALL_PROFILER_STOP;
	const struct work_call role = work_calls_find(id);

	if (role.gives_work || role.waits) {
		on_work_call(role, call);
		return;
	}
	if (call->callbackSite == CUPTI_API_ENTER) {
		if (!is_switch)
			forbid_flushes(kind);
		return;
	}
	gate_lock();
	if (!is_switch)
		gate_unmark_call();
	else if (!is_finished && trace_switch(kind == CALL_PROFILER_START))
		activity_switch(kind == CALL_PROFILER_START);
	if (context_capture_count &&
	    call_ends_capture(kind, *(const CUresult *)call->functionReturnValue))
		context_capture_count--;
	gate_unlock();
	if (kind == CALL_DESTROY_CONTEXT && work.is_followed && !exit_has_begun())
		delivery_after_wait(&collections);
}

void tracer_on_context(CUcontext context, bool is_created)
{
	int64_t now_ns = trace_now_ns();
	uint32_t ordinal;

	gate_lock();
	const struct context *known = context_find(context);
	uint32_t id = known ? known->id : 0;
	if (!is_created)
		context_forget(context);
	gate_unlock();
	if (trace_is_on() && api.cuptiGetDeviceId && !api.cuptiGetDeviceId(context, &ordinal))
		trace_add(&(struct trace_event){
			.traits = { device_for_trace, ordinal, id,
				    .kind = ACU__TRACE_KIND__TRACE_CONTEXT },
			.name = is_created ? "context created" : "context destroyed",
			.start_ns = now_ns,
			.end_ns = now_ns,
		});
}

/* Needs the gate. Without replay's functions there is no way to poll. */
static bool has_drained(int64_t wait_ns)
{
	return !context_capture_count && gate_is_quiet() && !api_why_no_replay() &&
	       context_drain_all(clock_now_ns() + wait_ns);
}

static bool may_flush(void)
{
	return !context_capture_count && (!context_may_be_stalled || has_drained(FLUSH_DRAIN_NS));
}

/* Needs the gate. A busy GPU is no sign of a stalled one. */
static bool is_idle(void)
{
	static bool was_busy;
	bool may_be_stalled = context_may_be_stalled;

	was_busy = !has_drained(was_busy ? BUSY_DRAIN_NS : WAIT_DRAIN_NS);
	context_may_be_stalled = may_be_stalled && was_busy;
	return !was_busy;
}

/* A call counts itself before it expects work, so one of us sees the other. */
static void declare_collected(unsigned begun)
{
	work.collected = begun;
	delivery_has_all_work(LINK_CUDA);
	if (work.begun != begun)
		delivery_expect_work(LINK_CUDA);
}

static void collect_last(void)
{
	if (work.subscriber && !work.is_followed)
		work.is_followed = work_calls_subscribe(work.subscriber);
	gate_lock();
	is_finished = true;

	unsigned begun = work.begun;
	activity_switch(false);
	has_drained(FINAL_DRAIN_NS);

	bool flushes = !context_capture_count && !context_may_be_stalled;
	gate_unlock();
	if (flushes) {
		flush_for_the_last_time();
		if (work.due_kernels > activity_kernel_count())
			outbox_count_lost(work.due_kernels - activity_kernel_count(), 0, 0);
		declare_collected(begun);
	} else {
		link_note("A process ended while its GPU was at work, so its last events are "
			  "missing.");
	}
	session_finish_trace();
}

static void collect_finished(void)
{
	gate_lock();

	unsigned ended = work.ended, begun = work.begun;
	bool is_all = work.is_followed && begun == ended && (begun == work.collected || is_idle());
	bool flushes = may_flush();
	if (flushes)
		flush_announce();

	bool stops = flushes && !link_is_up();
	is_finished = stops;
	gate_unlock();
	if (stops)
		activity_switch(false);
	if (flushes)
		flush_carry_out();
	if (flushes && is_all && work.due_kernels <= activity_kernel_count())
		declare_collected(begun);
}

void tracer_start_ticker(bool (*tick)(bool is_asked))
{
	ticker_start(&collections, FLUSH_INTERVAL_NS, tick);
}

bool tracer_tick(bool is_asked)
{
	activity_claim_thread();
	if (is_asked && exiting_thread && !is_finished)
		collect_last();
	else if (!is_finished && (is_asked || !exit_has_begun()))
		collect_finished();
	/* The records of calls come late, and must not wait for the next batch. */
	if (!is_asked && exit_may_be_abrupt() && !link_is_for_dispatch_counts() &&
	    !outbox_is_empty())
		delivery_hurry();
	return link_is_up() || !(is_finished || exit_has_begun());
}

void tracer_finish(void)
{
	exit_begin();
	if (!atomic_exchange(&exiting_thread, trace_thread()))
		delivery_after_wait(&collections);
}
