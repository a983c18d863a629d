#include "agent/opencl/trace/commands.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "agent/base/exit.h"
#include "agent/base/ticker.h"
#include "agent/base/vector.h"
#include "agent/opencl/device.h"
#include "agent/opencl/events.h"
#include "agent/opencl/queue.h"
#include "agent/session/session.h"
#include "agent/trace/delivery.h"
#include "agent/trace/trace.h"

#define FOLLOWED_MAX (1 << 18)

struct device_clock {
	uintptr_t device;
	/* What turns its time into ours. */
	int64_t offset_ns;
};

/* As in events.c, it is never held across a call into the runtime. It guards `arrivals`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(struct followed_command) arrivals, running;
static VECTOR(struct device_clock) clocks;
static atomic_size_t followed_count;
static struct ticker collections;
static atomic_bool has_started, must_end, must_abandon;

struct trace_event commands_begin_call(const char *name, Acu__TraceKind kind)
{
	static _Atomic uint64_t last_correlation;

	return (struct trace_event){ { .kind = kind, .thread = trace_thread() },
				     name,
				     .start_ns = trace_now_ns(),
				     .correlation = ++last_correlation };
}

const Acu__DevicePlan *commands_find_device(uintptr_t handle)
{
	return opencl_device_plan((cl_device_id)handle);
}

struct trace_event commands_on(cl_command_queue queue, Acu__TraceKind kind,
			       const struct trace_event *call)
{
	const struct queue_identity identity = queue_identify(queue);
	cl_device_id device = opencl_root_device(queue_device(queue));

	return (struct trace_event){ { commands_find_device, (uintptr_t)device, identity.context,
				       identity.stream, .kind = kind },
				     .start_ns = call->start_ns,
				     .end_ns = call->end_ns,
				     .correlation = call->correlation };
}

static void let_go(const struct followed_command *followed, bool is_lost)
{
	bool is_kernel = followed->command.traits.kind == ACU__TRACE_KIND__TRACE_KERNEL;

	if (is_lost)
		outbox_count_lost(is_kernel, !is_kernel, 0);
	/* The last event takes its context along, whose compiler may have been torn down by now. */
	if (!exit_has_begun())
		next.clReleaseEvent(followed->event);
	if (!exit_has_begun() && followed->start_marker)
		next.clReleaseEvent(followed->start_marker);
	free(followed->owned_name);
	followed_count--;
}

void commands_follow(const struct followed_command *followed)
{
	bool is_taken = ++followed_count <= FOLLOWED_MAX && followed->command.name;

	pthread_mutex_lock(&lock);
	delivery_expect_work(LINK_OPENCL);
	is_taken = is_taken && vector_push(&arrivals, *followed);
	pthread_mutex_unlock(&lock);
	if (!is_taken)
		let_go(followed, true);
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

static bool report(struct followed_command *followed)
{
	uint64_t queued_ns, start_ns, end_ns;

	event_read_times(followed->event, &start_ns, &end_ns);
	if (start_ns && followed->start_marker)
		event_read_times(followed->start_marker, &(uint64_t){ 0 }, &start_ns);
	if (followed->is_only_counted)
		end_ns = start_ns;
	if (!start_ns || next.clGetEventProfilingInfo(followed->event, CL_PROFILING_COMMAND_QUEUED,
						      sizeof(queued_ns), &queued_ns, NULL))
		return false;

	int64_t offset_ns = offset_for(&followed->command, (int64_t)queued_ns);
	followed->command.start_ns = (int64_t)start_ns + offset_ns;
	followed->command.end_ns = (int64_t)end_ns + offset_ns;
	trace_add(&followed->command);
	return true;
}

/* To abandon the commands takes no call into the runtime. */
static void collect(bool abandons)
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
		struct followed_command *followed = &running.items[i];
		bool has_ended = !abandons && event_has_ended(followed->event);

		if (has_ended || abandons)
			let_go(followed, !has_ended || !report(followed));
		else
			running.items[kept++] = *followed;
	}
	running.count = kept;

	pthread_mutex_lock(&lock);
	if (!followed_count)
		delivery_has_all_work(LINK_OPENCL);
	pthread_mutex_unlock(&lock);
}

static bool on_tick(bool is_asked)
{
	/* During the exit, only a call of the program shows that the runtime still works. */
	if (is_asked || !exit_has_begun())
		collect(is_asked && atomic_exchange(&must_abandon, false));
	if (is_asked && atomic_exchange(&must_end, false))
		session_finish_trace();
	return link_is_up() || followed_count;
}

void commands_on_wait(void)
{
	if (has_started)
		delivery_after_wait(&collections);
}

/* What still runs is kept, as a later handler may wait for it. */
static void on_exit_of_process(void)
{
	exit_begin();
	must_end = true;
	commands_on_wait();
}

static void abandon_the_rest(void)
{
	must_end = must_abandon = true;
	commands_on_wait();
}

void commands_start(void)
{
	has_started = true;
	atexit(on_exit_of_process);
	exit_at_end(abandon_the_rest);
	ticker_start(&collections, TICK_NS, on_tick);
}
