#include "agent/cuda/intercept.h"

#include "agent/cuda/counters.h"
#include "agent/cuda/gate.h"
#include "agent/cuda/launch_call.h"
#include "agent/cuda/memory.h"
#include "agent/cuda/timing.h"
#include "agent/cuda/window.h"
#include "agent/filter.h"
#include "agent/link.h"
#include "agent/timed_launches.h"
#include "proto/support/clock.h"

/* The driver rounds allocations up and needs room for their page tables. */
#define ALLOCATION_MARGIN_BYTES (256UL << 20)
#define FINAL_DRAIN_NS (2 * NS_PER_SECOND)

/* What the current thread's call is waiting to do on its way out. */
static _Thread_local struct pending_call pending;

static bool is_finished;

static void stand_down(void)
{
	window_close();
	counters_release();
}

/* Our copies and CUPTI's buffers must never be why an allocation of the target fails. */
static void make_room(size_t bytes)
{
	size_t free_bytes, total_bytes;

	if (counters_holder() &&
	    (api.cuMemGetInfo(&free_bytes, &total_bytes) || free_bytes < bytes ||
	     free_bytes - bytes < ALLOCATION_MARGIN_BYTES))
		stand_down();
}

static enum disposition enter_transfer(enum call_kind kind, const CUpti_CallbackData *call)
{
	pending.step = step_from_transfer(kind, call->functionParams);
	return window_admit_transfer(call->context, &pending.step) ? RECORDED : MARKED;
}

/* Libraries set the same value before every launch. */
static bool has_attribute(CUfunction function, CUfunction_attribute attribute, int value)
{
	int present;

	return !api.cuFuncGetAttribute(&present, attribute, window_loaded_kernel(function)) &&
	       present == value;
}

/* A replay would run earlier launches with the new setting. */
static enum disposition enter_set_attribute(CUfunction function, CUfunction_attribute attribute,
					    int value)
{
	if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
		return window_needs_shared_memory(function, value) ? MARKED : GATED;
	return window_loaded_kernel(function) && !has_attribute(function, attribute, value) ? MARKED
											    : GATED;
}

static enum disposition enter_unprofiled_launch(const CUpti_CallbackData *call)
{
	static bool has_said_so;

	stand_down();
	if (filter_is_on() && !has_said_so)
		link_note("Launches made by %s are not profiled.", call->functionName);
	has_said_so |= filter_is_on();
	filter_count_unsupported();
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
			       const CUpti_CallbackData *call)
{
	const cuFuncSetAttribute_params *function = call->functionParams;
	const cuKernelSetAttribute_params *kernel = call->functionParams;

	switch (kind) {
	case CALL_LAUNCH:
	case CALL_LAUNCH_EX:
	case CALL_LAUNCH_COOPERATIVE:
		return launch_call_enter(id, call, &pending);
	case CALL_UNPROFILED_LAUNCH:
		return enter_unprofiled_launch(call);
	case CALL_FILL_8:
	case CALL_FILL_16:
	case CALL_FILL_32:
	case CALL_COPY:
		return enter_transfer(kind, call);
	case CALL_HARMLESS:
	case CALL_OBSERVED:
	case CALL_ALLOCATE:
		return GATED;
	case CALL_SET_FUNCTION_ATTRIBUTE:
		return enter_set_attribute(function->hfunc, function->attrib, function->value);
	case CALL_SET_KERNEL_ATTRIBUTE:
		return enter_set_attribute((CUfunction)kernel->kernel, kernel->attrib, kernel->val);
	case CALL_PROFILER_START:
	case CALL_PROFILER_STOP:
		filter_switch(kind == CALL_PROFILER_START);
		return MARKED;
	case CALL_UNLOAD:
		enter_unload();
		return MARKED;
	case CALL_DESTROY_CONTEXT:
		stand_down();
		enter_unload();
		return MARKED;
	case CALL_BEGIN_CAPTURE:
		stand_down();
		context_capture_count++;
		return MARKED;
	case CALL_FOREIGN_WORK:
		stand_down();
		context_may_be_stalled = !api_why_no_replay();
		return MARKED;
	default:
		return MARKED;
	}
}

static void unlock_and_collect(bool wants_to)
{
	bool collects = wants_to && timing_prepare_to_collect();

	gate_unlock();
	if (collects)
		timing_collect();
}

void intercept_enter(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
	const struct call_rule *rule = calls_rule(id);

	gate_lock_politely();
	if (is_finished) {
		pending.disposition = IGNORED;
		gate_unlock();
		return;
	}
	if (rule->demand)
		make_room(rule->demand(call));
	pending.disposition = decide(rule->kind, id, call);

	/* With no window to protect, nothing is worth holding up other threads for. */
	if (pending.disposition == GATED && !window_is_open())
		pending.disposition = MARKED;
	if (pending.disposition == GATED || pending.disposition == RECORDED)
		return;

	window_close();
	if (rule->before && !api_why_no_replay())
		rule->before(call);
	gate_mark_call();
	unlock_and_collect(rule->kind == CALL_DESTROY_CONTEXT);
	if (rule->kind == CALL_FOREIGN_WORK)
		timing_await_flushes();
}

static bool ends_capture(enum call_kind kind, CUresult result)
{
	if (kind == CALL_BEGIN_CAPTURE)
		return result != CUDA_SUCCESS;
	/* A capture that went wrong is over too, unless the call itself was a mistake. */
	return kind == CALL_END_CAPTURE && result != CUDA_ERROR_ILLEGAL_STATE &&
	       result != CUDA_ERROR_INVALID_VALUE &&
	       result != CUDA_ERROR_STREAM_CAPTURE_UNMATCHED &&
	       result != CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
}

static bool is_profiled_launch(void)
{
	return pending.disposition == TIMED ||
	       (pending.disposition == RECORDED && pending.step.kernel &&
		!pending.launch.is_passenger);
}

void intercept_exit(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
	const struct call_rule *rule = calls_rule(id);
	CUresult result = *(const CUresult *)call->functionReturnValue;

	if (pending.disposition == IGNORED)
		return;
	if (pending.disposition == MARKED || pending.disposition == TIMED) {
		gate_lock();
		gate_unmark_call();
	}

	if (result && is_profiled_launch())
		filter_take_back();
	if (pending.disposition == RECORDED && !result)
		window_commit(&pending.step, pending.step.kernel ? &pending.launch : NULL);
	else if (pending.disposition == RECORDED)
		step_finish(&pending.step);
	else if (pending.disposition == TIMED && result)
		timed_launches_cancel(call->correlationId);

	if (context_capture_count && ends_capture(rule->kind, result))
		context_capture_count--;
	if (!result && rule->after && !api_why_no_replay())
		rule->after(call);
	if (rule->kind == CALL_UNLOAD)
		memory_distrust_globals();

	unlock_and_collect(rule->kind == CALL_WAITING);
}

bool intercept_has_measured(void)
{
	return pending.disposition == RECORDED || pending.disposition == TIMED;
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
	if (counters_holder() && counters_holder()->handle == context)
		stand_down();
	memory_remove_context(context);
	context_forget(context);
	gate_unlock();
}

bool intercept_tick(void)
{
	gate_lock();
	if (!is_finished && !context_capture_count) {
		if (filter_is_spent(0))
			window_close();
		window_tick();
		timing_tick();
		/* A waiter is a launch that has taken its place in the count, but is not yet made.
		 */
		is_finished = filter_is_spent(0) && !counters_holder() && !timing_is_on() &&
			      !gate_has_waiters();
	}

	bool goes_on = !is_finished;
	unlock_and_collect(goes_on);
	return goes_on;
}

void intercept_finish(void)
{
	gate_lock();
	bool was_finished = is_finished;
	is_finished = true;
	stand_down();
	gate_unlock();
	if (was_finished)
		return;
	for (int64_t end = clock_now_ns() + FINAL_DRAIN_NS;
	     timed_launches_are_waiting() && clock_now_ns() < end; clock_sleep_ns(NS_PER_MS)) {
		gate_lock();
		unlock_and_collect(true);
	}
	timing_stop();
}
