#include "agent/cuda/counters/counters.h"

#include "agent/cuda/counters/lease.h"
#include "agent/cuda/kernels/cache.h"
#include "agent/cuda/program/exit_handler.h"
#include "agent/cuda/source/instrument.h"
#include "agent/cuda/source/sampling_session.h"
#include "agent/link/link.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

/* After a refusal, launches are only timed for this long, so that each does not pay for a try. */
#define RETRY_NS (2 * NS_PER_SECOND)

static struct hold hold;
static bool is_stopped;
static int64_t held_since_ns;
static bool is_in_pass;

static struct {
	const char *why;
	int64_t until_ns;
} refusal;

static const char *refuse(const char *why)
{
	refusal.why = why;
	refusal.until_ns = clock_now_ns() + RETRY_NS;
	return why;
}

static const struct route *planned_route(void)
{
	return hold.context->device->plan->is_device_wide ? &device_route : &context_route;
}

static const struct route *current_route(void)
{
	return hold.source_pass ? &source_route : planned_route();
}

static const char *start_up(void)
{
	if (hold.context->device->plan->samples_warps)
		warp_sampler_get_ready(&hold);
	is_stopped = false;
	return planned_route()->start_up(&hold);
}

const char *counters_acquire(struct context *context, enum counted counted, unsigned window_size)
{
	const Acu__DevicePlan *plan = context->device->plan;

	if (hold.context == context && hold.counted == counted)
		return NULL;
	counters_release();
	if (clock_now_ns() < refusal.until_ns)
		return refusal.why;

	const char *why = lease_take(plan->device);
	if (why)
		return refuse(why);

	hold = (struct hold){ context, counted, window_size, .next_pass = plan->pass };
	held_since_ns = clock_now_ns();

	why = start_up();
	exit_handler_renew();
	if (!why)
		return NULL;
	counters_release();
	return refuse(why);
}

void counters_release(void)
{
	if (!hold.context)
		return;
	if (hold.objection)
		refuse(hold.objection);

	bool is_entered = context_enter(hold.context->handle);
	source_route.shut_down(is_entered);
	planned_route()->shut_down(is_entered);
	sampling_leave();
	if (is_entered) {
		cache_release(hold.context);
		context_leave();
	}
	hold.context = NULL;
	is_in_pass = false;
	lease_give_back();
	exit_handler_renew();
}

const struct context *counters_holder(void)
{
	return hold.context;
}

int64_t counters_held_since_ns(void)
{
	return held_since_ns;
}

unsigned counters_capacity(void)
{
	return hold.capacity;
}

unsigned counters_next_pass(void)
{
	return hold.next_pass;
}

const char *counters_objection(void)
{
	return hold.objection;
}

bool counters_rewind_to(unsigned pass)
{
	if (!is_stopped)
		return planned_route()->rewind_to(pass);
	hold.next_pass = pass;
	return !start_up() && planned_route()->rewind_to(pass);
}

void counters_choose(Acu__SourcePass source_pass)
{
	if (source_pass == ACU__SOURCE_PASS__SAMPLE_WARPS) {
		planned_route()->shut_down(true);
		is_stopped = true;
	}
	hold.source_pass = source_pass;
	source_route.start_up(&hold);
}

bool counters_are_stopped(void)
{
	return is_stopped;
}

bool counters_start_pass(void)
{
	is_in_pass = current_route()->start_pass();
	if (hold.source_pass)
		exit_handler_renew();
	return is_in_pass;
}

static bool stop_pass(bool is_first, unsigned launch_count)
{
	bool has_ended = current_route()->stop_pass(is_first, launch_count);

	is_in_pass = false;
	if (!hold.source_pass)
		hold.next_pass = (hold.next_pass + 1) % hold.context->device->plan->passes;
	return has_ended;
}

bool counters_stop_first_pass(unsigned launch_count)
{
	return stop_pass(true, launch_count);
}

bool counters_stop_pass(void)
{
	return stop_pass(false, 0);
}

bool counters_begin_span(unsigned index)
{
	return current_route()->begin_span(index);
}

bool counters_end_span(void)
{
	return current_route()->end_span();
}

bool counters_mark_kernel(enum kernel_mark mark)
{
	if (!is_in_pass || hold.counted != COUNT_KERNELS || !current_route()->drop_span)
		return true;
	if (!context_enter(hold.context->handle))
		return false;

	bool is_marked = mark == KERNEL_BEGINS ? current_route()->begin_span(0)
			 : mark == KERNEL_ENDS ? current_route()->end_span()
					       : current_route()->drop_span();
	context_leave();
	return is_marked;
}

bool counters_send(unsigned launch_count)
{
	Acu__CounterChunk chunk = ACU__COUNTER_CHUNK__INIT;
	size_t size;
	const uint8_t *bytes = current_route()->read(launch_count, &size);

	if (!bytes)
		return false;
	chunk.image_bytes = size;
	for (size_t sent = 0; sent < size; sent += chunk.data.len) {
		chunk.data.data = (uint8_t *)bytes + sent;
		chunk.data.len =
			size - sent < COUNTER_CHUNK_BYTES ? size - sent : COUNTER_CHUNK_BYTES;
		if (!link_send(AGENT_MESSAGE(COUNTERS, counters, &chunk)))
			return false;
	}
	return true;
}
