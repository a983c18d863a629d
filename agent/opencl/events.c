#include "agent/opencl/events.h"

#include <pthread.h>
#include <stdatomic.h>

#include "agent/ticker.h"
#include "agent/timed_launches.h"
#include "agent/vector.h"

struct watched_event {
	uint64_t key;
	cl_event event;
};

typedef VECTOR(struct watched_event) event_list;

/*
 * The runtime may hold its own locks while a callback of the program launches a kernel, so `lock`
 * is never held across a call into it. `collection_lock` is.
 */
static pthread_mutex_t collection_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static event_list arrivals;
static event_list running;
static atomic_size_t watched_count;
static atomic_bool has_stopped;

bool event_has_ended(cl_event event)
{
	cl_int status;

	return next.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status),
				   &status, NULL) ||
	       status <= CL_COMPLETE;
}

void event_read_times(cl_event event, uint64_t *start_ns, uint64_t *end_ns)
{
	if (next.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof(*start_ns),
					 start_ns, NULL) ||
	    next.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof(*end_ns), end_ns,
					 NULL))
		*start_ns = *end_ns = 0;
}

void events_watch(cl_event event, const struct launch *launch)
{
	static atomic_uint_fast64_t last_key;
	const struct watched_event watched = { ++last_key, event };
	bool is_watched = !has_stopped && timed_launches_add(watched.key, launch);

	pthread_mutex_lock(&lock);
	is_watched = is_watched && vector_push(&arrivals, watched);
	watched_count += is_watched;
	pthread_mutex_unlock(&lock);
	if (!is_watched)
		next.clReleaseEvent(event);
}

static void take_arrivals(void)
{
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < arrivals.count; i++)
		watched_count -= !vector_push(&running, arrivals.items[i]);
	arrivals.count = 0;
	pthread_mutex_unlock(&lock);
}

static void collect_locked(void)
{
	size_t kept = 0;
	uint64_t start, end;

	take_arrivals();
	for (size_t i = 0; i < running.count; i++) {
		const struct watched_event watched = running.items[i];

		if (!event_has_ended(watched.event)) {
			running.items[kept++] = watched;
			continue;
		}
		event_read_times(watched.event, &start, &end);
		timed_launches_complete(watched.key, start, end);
		next.clReleaseEvent(watched.event);
	}
	timed_launches_deliver();
	watched_count -= running.count - kept;
	running.count = kept;
}

bool events_collect(void)
{
	if (!watched_count || has_stopped)
		return false;
	pthread_mutex_lock(&collection_lock);
	if (!has_stopped)
		collect_locked();
	pthread_mutex_unlock(&collection_lock);
	return watched_count > 0;
}

static bool on_tick(void)
{
	events_collect();
	return !has_stopped;
}

static void on_exit_of_process(void)
{
	/* A signal handler has called exit(). The worker knows if launches are lost by that. */
	if (hook_depth)
		has_stopped = true;
	events_collect();
	if (has_stopped)
		return;
	pthread_mutex_lock(&collection_lock);
	has_stopped = true;
	pthread_mutex_unlock(&collection_lock);
	timed_launches_abandon("it had not finished when the process ended");
}

static void stop_in_child(void)
{
	has_stopped = true;
}

void events_start(void)
{
	pthread_atfork(NULL, NULL, stop_in_child);
	atexit(on_exit_of_process);
	ticker_start(on_tick);
}

static cl_int leave_hook(cl_bool has_waited, cl_int status)
{
	if (has_waited && hook_depth == 1)
		events_collect();
	hook_depth--;
	return status;
}

static cl_int CL_API_CALL finish(cl_command_queue queue)
{
	hook_depth++;
	return leave_hook(true, next.clFinish(queue));
}

static cl_int CL_API_CALL wait_for_events(cl_uint count, const cl_event *events)
{
	hook_depth++;
	return leave_hook(true, next.clWaitForEvents(count, events));
}

static cl_int CL_API_CALL read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
				      size_t offset, size_t size, void *to, cl_uint wait_count,
				      const cl_event *waits, cl_event *event)
{
	hook_depth++;
	return leave_hook(blocks, next.clEnqueueReadBuffer(queue, buffer, blocks, offset, size, to,
							   wait_count, waits, event));
}

void events_install(cl_icd_dispatch *hooks)
{
	hooks->clFinish = finish;
	hooks->clWaitForEvents = wait_for_events;
	hooks->clEnqueueReadBuffer = read_buffer;
}
