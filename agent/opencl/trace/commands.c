#include "agent/opencl/trace/commands.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "agent/link.h"
#include "agent/opencl/events.h"
#include "agent/ticker.h"
#include "agent/trace/trace.h"
#include "agent/vector.h"

#define FOLLOWED_MAX (1 << 18)

struct followed {
	cl_event event;
	struct trace_event command;
	char *owned_name;
};

struct device_clock {
	uintptr_t device;
	/* What turns its time into ours. */
	int64_t offset_ns;
};

/* As in events.c, it is never held across a call into the runtime. It guards `arrivals`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(struct followed) arrivals, running;
static VECTOR(struct device_clock) clocks;
static atomic_size_t followed_count;
static struct trace_ending ending;

static void let_go(const struct followed *followed, bool is_lost)
{
	bool is_kernel = followed->command.traits.kind == ACU__TRACE_KIND__TRACE_KERNEL;

	if (is_lost)
		outbox_count_lost(is_kernel, !is_kernel, 0);
	/* The last event takes its context along, whose compiler may have been torn down by now. */
	if (!ending.is_due)
		next.clReleaseEvent(followed->event);
	free(followed->owned_name);
	followed_count--;
}

void commands_follow(cl_event event, const struct trace_event *command, char *owned_name)
{
	const struct followed followed = { event, *command, owned_name };
	bool is_taken = ++followed_count <= FOLLOWED_MAX && command->name && !ending.is_due;

	pthread_mutex_lock(&lock);
	is_taken = is_taken && vector_push(&arrivals, followed);
	pthread_mutex_unlock(&lock);
	if (!is_taken)
		let_go(&followed, true);
}

/* A command is queued during its call, so each one bounds the offset. It moves no more than that.
 */
static int64_t offset_for(const struct trace_event *call, int64_t queued_ns)
{
	int64_t least = call->start_ns - queued_ns, most = call->end_ns - queued_ns;
	size_t place = 0;

	while (place < clocks.count && clocks.items[place].device != call->traits.device)
		place++;
	if (place == clocks.count &&
	    !vector_push(&clocks, ((struct device_clock){ call->traits.device, least })))
		return least;

	int64_t *offset = &clocks.items[place].offset_ns;
	return *offset = *offset < least ? least : *offset > most ? most : *offset;
}

static bool report(struct followed *followed)
{
	uint64_t queued_ns, start_ns, end_ns;

	event_read_times(followed->event, &start_ns, &end_ns);
	if (!start_ns || next.clGetEventProfilingInfo(followed->event, CL_PROFILING_COMMAND_QUEUED,
						      sizeof(queued_ns), &queued_ns, NULL))
		return false;

	int64_t offset_ns = offset_for(&followed->command, (int64_t)queued_ns);
	followed->command.start_ns = (int64_t)start_ns + offset_ns;
	followed->command.end_ns = (int64_t)end_ns + offset_ns;
	trace_add(&followed->command);
	return true;
}

static void collect(bool is_last)
{
	size_t kept = 0, taken = 0;

	pthread_mutex_lock(&lock);
	while (taken < arrivals.count && vector_push(&running, arrivals.items[taken]))
		taken++;
	if (taken)
		memmove(arrivals.items, arrivals.items + taken,
			(arrivals.count -= taken) * sizeof(*arrivals.items));
	pthread_mutex_unlock(&lock);

	for (size_t i = 0; i < running.count; i++) {
		struct followed *followed = &running.items[i];
		bool has_ended = event_has_ended(followed->event);

		if (has_ended || is_last)
			let_go(followed, !has_ended || !report(followed));
		else
			running.items[kept++] = *followed;
	}
	running.count = kept;
}

static bool on_tick(void)
{
	if (!ending.is_due) {
		collect(false);
		return link_is_up() || followed_count;
	}
	if (link_is_up()) {
		collect(true);
		trace_end(&ending, true);
	}
	return false;
}

static void on_exit_of_process(void)
{
	trace_await_end(&ending);
}

void commands_start(void)
{
	atexit(on_exit_of_process);
	ticker_start(on_tick);
}
