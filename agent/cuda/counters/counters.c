#include "agent/cuda/counters/counters.h"

#include <string.h>

#include "agent/cuda/counters/route.h"
#include "agent/cuda/kernels/cache.h"
#include "agent/cuda/kernels/hash.h"
#include "agent/link/link.h"
#include "proto/support/clock.h"

#define RETRY_NS (2 * NS_PER_SECOND)
#define REFUSALS_MAX 64

static enum reason fail(struct counters *counters, enum reason why)
{
	counters->retry_ns = clock_now_ns() + RETRY_NS;
	return counters->last_failure = why;
}

static const struct route *route_of(const struct counters *counters)
{
	if (counters->context->device->plan->is_device_wide)
		return &device_wide_route;
	return counters->setup.is_selective ? &selective_profiler_route : &range_profiler_route;
}

static enum reason start_up(struct counters *counters)
{
	const struct route *route = route_of(counters);

	if (counters->setup.sampler)
		source_enable_sampler(&counters->source, counters->context,
				      counters->setup.sampler == SAMPLER_IN_COUNTED_RUN &&
					      counters->setup.counted == COUNT_KERNELS);
	counters->is_stopped = false;

	enum reason why = route->start_up ? route->start_up(counters) : NO_REASON;
	counters->context->program->has_started_counters |= route->start_up && !why;
	program_renew_exit_handler(counters->context->program);
	return why;
}

static void shut_down(struct counters *counters, bool is_entered)
{
	source_end_pass(&counters->source);
	if (counters->setup.plan)
		route_of(counters)->shut_down(counters, is_entered);
	counters->setup = (struct counter_setup){ 0 };
	source_disable_sampler(&counters->source);
	counters->is_in_pass = false;
}

bool counters_serve(const struct counters *counters, const struct context *context,
		    struct counter_setup setup)
{
	const struct counter_setup *held = &counters->setup;

	return counters->context == context && held->plan == setup.plan &&
	       held->counted == setup.counted && held->capacity >= setup.capacity &&
	       held->is_selective == setup.is_selective &&
	       (held->sampler == setup.sampler ||
		(held->sampler == SAMPLER_IDLE && !setup.sampler));
}

enum reason counters_why_not_now(const struct counters *counters)
{
	return clock_now_ns() < counters->retry_ns ? counters->last_failure : NO_REASON;
}

static enum reason take_lease(struct counters *counters, struct context *context)
{
	uint32_t device = context->device->plan->device;

	counters_release(counters);
	if (counters_why_not_now(counters) == REASON_LEASE_REFUSED)
		return REASON_LEASE_REFUSED;
	if (!link_call_acknowledged(AGENT_MESSAGE(LEASE_DEVICE, lease_device, device), NULL))
		return fail(counters, REASON_LEASE_REFUSED);
	counters->context = context;
	counters->held_since_ns = clock_now_ns();
	counters->is_refused_by_daemon = false;
	return NO_REASON;
}

enum reason counters_pause(struct counters *counters, struct context *context)
{
	enum reason why = counters->context == context ? NO_REASON : take_lease(counters, context);

	if (!why)
		shut_down(counters, true);
	return why;
}

enum reason counters_acquire(struct counters *counters, struct context *context,
			     struct counter_setup setup)
{
	enum reason why;

	if (counters_serve(counters, context, setup))
		return NO_REASON;
	if ((why = counters_why_not_now(counters)) || (why = counters_pause(counters, context)))
		return why;
	counters->setup = setup;
	counters->capacity = setup.capacity;
	counters->next_pass = setup.plan->pass;
	counters->source_pass = ACU__SOURCE_PASS__NO_SOURCE_PASS;
	why = start_up(counters);
	if (why && setup.is_selective) {
		route_of(counters)->shut_down(counters, true);
		counters->setup.is_selective = false;
		counters->has_selection_failed = true;
		why = start_up(counters);
	}
	if (!why)
		return NO_REASON;
	counters_release(counters);
	return fail(counters, why);
}

void counters_release(struct counters *counters)
{
	struct context *context = counters->context;
	Acu__Empty empty = ACU__EMPTY__INIT;

	if (!context)
		return;
	if (counters->is_refused_by_daemon)
		fail(counters, REASON_COUNTERS_REFUSED);

	bool is_entered = context_enter(context->handle);
	shut_down(counters, is_entered);
	if (is_entered) {
		cache_release(context);
		context_leave();
	}
	counters->context = NULL;
	link_send(AGENT_MESSAGE(LEASE_RELEASE, lease_release, &empty));
	program_renew_exit_handler(context->program);
}

bool counters_are_wanted(void)
{
	Acu__Empty empty = ACU__EMPTY__INIT;
	bool is_wanted;

	link_call_acknowledged(AGENT_MESSAGE(LEASE_CHECK, lease_check, &empty), &is_wanted);
	return is_wanted;
}

const char *counters_explain(struct counters *counters, enum reason reason)
{
	char *kept;

	if (reason != REASON_COUNTERS_REFUSED)
		return reason_text(reason);
	for (size_t i = 0; i < counters->refusals.count; i++)
		if (!strcmp(counters->refusals.items[i], counters->refusal))
			return counters->refusals.items[i];
	if (counters->refusals.count == REFUSALS_MAX || !vector_reserve(&counters->refusals) ||
	    !(kept = strdup(counters->refusal)))
		return reason_text(reason);
	return counters->refusals.items[counters->refusals.count++] = kept;
}

bool counters_rewind_to(struct counters *counters, unsigned pass)
{
	if (counters->is_stopped) {
		counters->next_pass = pass;
		if (start_up(counters))
			return false;
	}
	return route_of(counters)->rewind_to(counters, pass);
}

void counters_choose(struct counters *counters, Acu__SourcePass source_pass)
{
	if (source_pass == ACU__SOURCE_PASS__SAMPLE_WARPS) {
		route_of(counters)->shut_down(counters, true);
		counters->is_stopped = true;
	}
	counters->source_pass = source_pass;
}

bool counters_start_pass(struct counters *counters)
{
	if (counters->source_pass)
		source_begin_pass(&counters->source, counters->context, counters->source_pass,
				  counters->setup.counted == COUNT_KERNELS);
	counters->is_in_pass = counters->source_pass || route_of(counters)->start_pass(counters);
	if (counters->is_in_pass && counters->context->hash_kernel &&
	    counters_need_opening_launch(counters->setup.plan, counters->setup.counted))
		hash_nothing(counters->context);
	return counters->is_in_pass;
}

bool counters_stop_pass(struct counters *counters, bool is_first, unsigned launch_count)
{
	bool has_ended = counters->source_pass
				 ? !api.cuCtxSynchronize()
				 : route_of(counters)->stop_pass(counters, is_first, launch_count);

	if (counters->source_pass)
		source_end_pass(&counters->source);
	else
		route_advance_pass(counters);
	counters->is_in_pass = counters->has_only_idled = false;
	return has_ended;
}

bool counters_push_range(struct counters *counters, unsigned index)
{
	return counters->source_pass ? source_begin_launch(&counters->source)
				     : route_of(counters)->push_range(counters, index);
}

bool counters_pop_range(struct counters *counters)
{
	return counters->source_pass ? source_end_launch(&counters->source, true)
				     : route_of(counters)->pop_range(counters);
}

static bool drop_range(struct counters *counters)
{
	return counters->source_pass ? source_end_launch(&counters->source, false)
				     : route_of(counters)->drop_range(counters);
}

bool counters_mark_kernel(struct counters *counters, enum kernel_mark mark)
{
	if (!counters->is_in_pass || counters->setup.counted != COUNT_KERNELS ||
	    (!counters->source_pass && !route_of(counters)->drop_range))
		return true;
	if (!context_enter(counters->context->handle))
		return false;

	bool is_marked = mark == KERNEL_BEGINS ? counters_push_range(counters, 0)
			 : mark == KERNEL_ENDS ? counters_pop_range(counters)
					       : drop_range(counters);
	context_leave();
	return is_marked;
}

bool counters_send(struct counters *counters, unsigned launch_count)
{
	const struct route *route = route_of(counters);
	const struct counter_image *image = &counters->image;
	Acu__CounterChunk chunk = ACU__COUNTER_CHUNK__INIT;

	if ((route->decode && !route->decode(counters, launch_count)) || !image->bytes)
		return false;
	chunk.image_bytes = image->size;
	for (size_t sent = 0; sent < image->size; sent += chunk.data.len) {
		size_t rest = image->size - sent;

		chunk.data.data = image->bytes + sent;
		chunk.data.len = rest < COUNTER_CHUNK_BYTES ? rest : COUNTER_CHUNK_BYTES;
		if (!link_send(AGENT_MESSAGE(COUNTERS, counters, &chunk)))
			return false;
	}
	return true;
}

void counters_finish(struct counters *counters)
{
	source_finish(&counters->source);
	while (counters->refusals.count)
		free(counters->refusals.items[--counters->refusals.count]);
	free(counters->refusals.items);
}
