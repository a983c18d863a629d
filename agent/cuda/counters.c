#include "agent/cuda/counters.h"

#include "agent/cuda/route.h"
#include "agent/cuda/sweep.h"
#include "agent/link.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

/* After a refusal, launches are only timed for this long, so that each does not pay for a try. */
#define RETRY_NS (2 * NS_PER_SECOND)

static struct hold hold;
static const struct route *route;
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

const char *counters_acquire(struct context *context, enum counted counted, unsigned window_size)
{
	const Acu__DevicePlan *plan = context->device->plan;

	if (hold.context == context && hold.counted == counted)
		return NULL;
	counters_release();
	if (clock_now_ns() < refusal.until_ns)
		return refusal.why;
	if (!link_call_acknowledged(AGENT_MESSAGE(LEASE_DEVICE, lease_device, plan->device), NULL))
		return refuse("another process kept the counters for too long");

	hold = (struct hold){ context, counted, window_size, .next_pass = plan->pass };
	held_since_ns = clock_now_ns();
	route = plan->is_sampled ? &device_route : &context_route;

	const char *why = route->start_up(&hold);
	if (!why)
		return NULL;
	counters_release();
	return refuse(why);
}

void counters_release(void)
{
	Acu__Empty empty = ACU__EMPTY__INIT;

	if (!hold.context)
		return;
	if (hold.objection)
		refuse(hold.objection);

	bool is_entered = context_enter(hold.context->handle);
	route->shut_down(is_entered);
	if (is_entered) {
		sweep_release();
		context_leave();
	}
	hold.context = NULL;
	is_in_pass = false;
	link_send(AGENT_MESSAGE(LEASE_RELEASE, lease_release, &empty));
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
	return route->rewind_to(pass);
}

bool counters_start_pass(void)
{
	return is_in_pass = route->start_pass();
}

static bool stop_pass(bool is_first, unsigned launch_count)
{
	bool is_stopped = route->stop_pass(is_first, launch_count);

	is_in_pass = false;
	hold.next_pass = (hold.next_pass + 1) % hold.context->device->plan->passes;
	return is_stopped;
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
	return route->begin_span(index);
}

bool counters_end_span(void)
{
	return route->end_span();
}

bool counters_mark_kernel(enum kernel_mark mark)
{
	if (!is_in_pass || hold.counted != COUNT_KERNELS || !route->drop_span)
		return true;
	if (!context_enter(hold.context->handle))
		return false;

	bool is_marked = mark == KERNEL_BEGINS ? route->begin_span(0)
			 : mark == KERNEL_ENDS ? route->end_span()
					       : route->drop_span();
	context_leave();
	return is_marked;
}

bool counters_send(unsigned launch_count)
{
	Acu__CounterChunk chunk = ACU__COUNTER_CHUNK__INIT;
	size_t size;
	const uint8_t *bytes = route->read(launch_count, &size);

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
