#include "agent/cuda/trace/tracer.h"

#include "agent/cuda/calls.h"
#include "agent/cuda/context.h"
#include "agent/cuda/flush.h"
#include "agent/cuda/gate.h"
#include "agent/cuda/trace/activity.h"
#include "agent/link.h"
#include "agent/trace/trace.h"
#include "proto/support/clock.h"

#define FLUSH_TICKS 4
#define FINAL_DRAIN_NS (2 * NS_PER_SECOND)

static bool is_finished;
static struct trace_ending ending;

bool tracer_start(void)
{
	trace_join(settings);

	CUptiResult result = activity_open();
	if (result) {
		link_note("A process is not traced: CUPTI answers %s.", api_result_name(result));
		return false;
	}
	if (trace_is_on() && (result = activity_switch(true)))
		link_note("Some kinds of event are not traced: CUPTI answers %s.",
			  api_result_name(result));
	return true;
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

static void collect_last(void)
{
	gate_lock();
	is_finished = true;
	activity_switch(false);
	has_drained(FINAL_DRAIN_NS);

	bool flushes = !context_capture_count && !context_may_be_stalled;
	gate_unlock();
	if (flushes)
		flush_for_the_last_time();
	else
		link_note("A process ended while its GPU was at work, so its last events are "
			  "missing.");
	trace_end(&ending, flushes);
}

bool tracer_tick(void)
{
	static unsigned ticks;

	activity_claim_thread();
	if (ending.is_due) {
		if (link_is_up())
			collect_last();
		return false;
	}
	if (++ticks % FLUSH_TICKS)
		return true;
	gate_lock();

	bool flushes = may_flush();
	if (flushes)
		flush_announce();
	if (flushes && !link_is_up())
		is_finished = true;

	bool goes_on = !is_finished;
	gate_unlock();
	if (flushes && !goes_on)
		activity_switch(false);
	if (flushes)
		flush_carry_out();
	return goes_on;
}

void tracer_finish(void)
{
	trace_await_end(&ending);
}
