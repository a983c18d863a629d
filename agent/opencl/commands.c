#include "agent/opencl/commands.h"

#include <string.h>

#include "agent/base/exit.h"
#include "agent/base/lock.h"
#include "agent/base/vector.h"
#include "agent/session/session.h"
#include "agent/session/timed_launches.h"
#include "agent/trace/delivery.h"
#include "agent/trace/trace.h"

#define TRACED_MAX (1 << 18)
#define UNFINISHED_AT_EXIT "it had not finished when the process ended"

struct device_clock {
	uintptr_t device;
	/* What turns its time into ours. */
	int64_t offset_ns;
};

static struct {
	/*
	 * The runtime may hold its own locks while a callback of the program launches a kernel, so
	 * `lock` is never held across a call into it. `collection_lock` is.
	 */
	pthread_mutex_t collection_lock;
	pthread_mutex_t lock;
	struct ticker poller;
	/* Keys count down, as CUDA's count up. */
	_Atomic uint64_t last_key;
	/* In a forked child, and once a signal handler has called exit() inside a hook. */
	atomic_bool has_stopped;
	bool has_handlers;
} process = { .collection_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER };

static struct commands_session {
	atomic_bool is_trace;
	/* The first is under `lock`, and the others are under `collection_lock`. */
	VECTOR(struct command) arrivals, running;
	VECTOR(struct device_clock) clocks;
	/* The commands in those lists. */
	atomic_size_t count;
	/* Under `lock`: one for each command or launch under way, or lost. */
	size_t holds;
	/* What the exit asks of the poller of a trace. */
	atomic_bool must_finish, must_abandon;
} session;

void commands_hold(void)
{
	lock_take(&process.lock, LOCK_OPENCL_COMMANDS);
	if (!session.holds++)
		delivery_expect_work(LINK_OPENCL);
	lock_release(&process.lock, LOCK_OPENCL_COMMANDS);
}

void commands_release(size_t count)
{
	lock_take(&process.lock, LOCK_OPENCL_COMMANDS);
	if (count && !(session.holds -= count))
		delivery_has_all_work(LINK_OPENCL);
	lock_release(&process.lock, LOCK_OPENCL_COMMANDS);
}

static cl_int status_of(cl_event event)
{
	cl_int status;

	return next.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status),
				   &status, NULL)
		       ? CL_INVALID_EVENT
		       : status;
}

bool event_has_ended(cl_event event)
{
	return status_of(event) <= CL_COMPLETE;
}

void event_read_times(cl_event event, uint64_t *start_ns, uint64_t *end_ns)
{
	if (next.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof(*start_ns),
					 start_ns, NULL) ||
	    next.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof(*end_ns), end_ns,
					 NULL))
		*start_ns = *end_ns = 0;
}

static void let_go(const struct command *command)
{
	/* The last event takes its context along, whose compiler may have been torn down by now. */
	if (!exit_has_begun())
		next.clReleaseEvent(command->event);
	if (!exit_has_begun() && command->start_marker)
		next.clReleaseEvent(command->start_marker);
	free(command->owned_name);
}

static void give_up(const struct command *command, const char *why)
{
	bool is_kernel = command->traced.traits.kind == ACU__TRACE_KIND__TRACE_KERNEL;

	if (session.is_trace)
		outbox_count_lost(is_kernel, !is_kernel, 0);
	else
		timed_launches_give_up(command->key, why);
}

/* Leaves a hold even if it fails. */
static bool follow(const struct command *command, bool is_fit)
{
	commands_hold();
	lock_take(&process.lock, LOCK_OPENCL_COMMANDS);
	is_fit = is_fit && vector_push(&session.arrivals, *command);
	session.count += is_fit;
	lock_release(&process.lock, LOCK_OPENCL_COMMANDS);
	if (!is_fit)
		let_go(command);
	return is_fit;
}

void commands_follow_traced(const struct command *command)
{
	if (follow(command, command->traced.name && session.count < TRACED_MAX))
		return;
	give_up(command, NULL);
	commands_release(1);
}

void commands_follow_launch(cl_event event, const struct launch *launch, bool is_timed)
{
	const struct command command = { event, is_timed ? NULL : launch->missing_reason,
					 .key = --process.last_key };

	follow(&command, !process.has_stopped && timed_launches_add(command.key, launch));
}

/* A command is queued during its call, so each call bounds the offset, which moves no further. */
static int64_t offset_for(const struct trace_event *call, int64_t queued_ns)
{
	int64_t least = call->start_ns - queued_ns, most = call->end_ns - queued_ns;
	size_t place = 0;

	while (place < session.clocks.count &&
	       session.clocks.items[place].device != call->traits.device)
		place++;
	if (place == session.clocks.count &&
	    !vector_push(&session.clocks, ((struct device_clock){ call->traits.device, least })))
		return least;

	int64_t *offset = &session.clocks.items[place].offset_ns;
	return *offset = *offset < least ? least : *offset > most ? most : *offset;
}

static bool add_to_trace(struct command *command, uint64_t start_ns, uint64_t end_ns)
{
	uint64_t queued_ns;

	if (start_ns && command->start_marker)
		event_read_times(command->start_marker, &(uint64_t){ 0 }, &start_ns);
	if (!start_ns || next.clGetEventProfilingInfo(command->event, CL_PROFILING_COMMAND_QUEUED,
						      sizeof(queued_ns), &queued_ns, NULL))
		return false;

	int64_t offset_ns = offset_for(&command->traced, (int64_t)queued_ns);
	command->traced.start_ns = (int64_t)start_ns + offset_ns;
	command->traced.end_ns = (int64_t)(command->why_untimed ? start_ns : end_ns) + offset_ns;
	trace_add(&command->traced);
	return true;
}

static void report(struct command *command)
{
	uint64_t start_ns, end_ns;

	event_read_times(command->event, &start_ns, &end_ns);
	if (!session.is_trace && !command->why_untimed)
		timed_launches_complete(command->key, start_ns, end_ns);
	else if (!session.is_trace || !add_to_trace(command, start_ns, end_ns))
		give_up(command, command->why_untimed);
}

static void take_arrivals(void)
{
	size_t taken = 0;

	lock_take(&process.lock, LOCK_OPENCL_COMMANDS);
	while (taken < session.arrivals.count &&
	       vector_push(&session.running, session.arrivals.items[taken]))
		taken++;
	if (taken)
		memmove(session.arrivals.items, session.arrivals.items + taken,
			(session.arrivals.count -= taken) * sizeof(*session.arrivals.items));
	lock_release(&process.lock, LOCK_OPENCL_COMMANDS);
}

static void collect_locked(const char *why_abandoned)
{
	size_t kept = 0;

	if (!session.count)
		return;
	take_arrivals();
	for (size_t i = 0; i < session.running.count; i++) {
		struct command *command = &session.running.items[i];

		if (why_abandoned) {
			give_up(command, why_abandoned);
		} else if (event_has_ended(command->event)) {
			report(command);
		} else {
			session.running.items[kept++] = *command;
			continue;
		}
		let_go(command);
	}
	if (!session.is_trace)
		timed_launches_deliver();
	commands_release(session.running.count - kept);
	session.count -= session.running.count - kept;
	session.running.count = kept;
}

bool commands_collect(const char *why_abandoned)
{
	if (!session.count || process.has_stopped)
		return false;
	lock_take(&process.collection_lock, LOCK_OPENCL_COLLECTION);
	collect_locked(why_abandoned);
	lock_release(&process.collection_lock, LOCK_OPENCL_COLLECTION);
	return session.count > 0;
}

static bool on_tick(bool is_asked)
{
	lock_take(&process.collection_lock, LOCK_OPENCL_COLLECTION);
	/* During the exit, only a call of the program shows that the runtime still works. */
	if (is_asked || !exit_has_begun())
		collect_locked(is_asked && atomic_exchange(&session.must_abandon, false)
				       ? UNFINISHED_AT_EXIT
				       : NULL);
	lock_release(&process.collection_lock, LOCK_OPENCL_COLLECTION);
	if (is_asked && atomic_exchange(&session.must_finish, false))
		session_finish_trace();
	return link_is_up() || session.count;
}

/* A trace never holds the program up for long. A profile does, so that it loses nothing. */
void commands_on_wait(bool is_under_runtime)
{
	if (session.is_trace)
		delivery_after_wait(&process.poller);
	/* The runtime may hold locks around a callback. */
	else if (!is_under_runtime)
		commands_collect(NULL);
}

/* What still runs is kept, as a later handler may wait for it. */
static void on_exit_of_process(void)
{
	exit_begin();
	/* The worker knows if launches are lost by this. */
	if (hook_depth)
		process.has_stopped = true;
	session.must_finish = true;
	commands_on_wait(false);
}

static void abandon_the_rest(void)
{
	session.must_finish = session.must_abandon = true;
	if (session.is_trace)
		delivery_after_wait(&process.poller);
	else
		commands_collect(UNFINISHED_AT_EXIT);
}

static void stop_in_child(void)
{
	process.has_stopped = true;
}

void commands_start(bool is_trace)
{
	if (!process.has_handlers) {
		pthread_atfork(NULL, NULL, stop_in_child);
		atexit(on_exit_of_process);
		exit_at_end(abandon_the_rest);
	}
	process.has_handlers = true;
	session.is_trace = is_trace;
	ticker_start(&process.poller, TICK_NS, on_tick);
}

/* A runtime may hold commands back until their queue is flushed. */
static void flush_queues_locked(void)
{
	cl_command_queue queue;

	take_arrivals();
	for (size_t i = 0; i < session.running.count; i++) {
		cl_event event = session.running.items[i].event;

		if (status_of(event) == CL_QUEUED &&
		    !next.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(queue), &queue,
					 NULL))
			next.clFlush(queue);
	}
}

void commands_stop(int64_t patience_ns)
{
	int64_t deadline_ns = clock_now_ns() + patience_ns;

	ticker_stop(&process.poller);
	lock_take(&process.collection_lock, LOCK_OPENCL_COLLECTION);
	flush_queues_locked();
	while (session.count && clock_now_ns() < deadline_ns) {
		size_t before = session.count;

		clock_sleep_ns(NS_PER_MS);
		collect_locked(NULL);
		if (session.count < before)
			deadline_ns = clock_now_ns() + patience_ns;
	}
	collect_locked(UNFINISHED_AT_SESSION_END);
	free(session.arrivals.items);
	free(session.running.items);
	free(session.clocks.items);
	session = (struct commands_session){ 0 };
	lock_release(&process.collection_lock, LOCK_OPENCL_COLLECTION);
}
