#include "agent/opencl/events.h"

#include <pthread.h>
#include <stdatomic.h>

#include "agent/base/exit.h"
#include "agent/base/ticker.h"
#include "agent/base/vector.h"
#include "agent/link/link.h"
#include "agent/session/timed_launches.h"

struct watched_event {
	uint64_t key;
	cl_event event;
	bool is_timed;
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
/* Under `lock`. A launch that was lost stays among them. */
static size_t launches_under_way;

static void say_goodbye_if_done(void)
{
	pthread_mutex_lock(&lock);
	if (!launches_under_way && !watched_count)
		link_expect_no_more(LINK_OPENCL);
	pthread_mutex_unlock(&lock);
}

void events_begin_launch(void)
{
	pthread_mutex_lock(&lock);
	launches_under_way++;
	link_expect_more(LINK_OPENCL);
	pthread_mutex_unlock(&lock);
}

void events_end_launch(void)
{
	pthread_mutex_lock(&lock);
	launches_under_way--;
	pthread_mutex_unlock(&lock);
	say_goodbye_if_done();
}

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

static void watch(cl_event event, const struct launch *launch, bool is_timed)
{
	static atomic_uint_fast64_t last_key;
	const struct watched_event watched = { ++last_key, event, is_timed };
	bool is_watched = !has_stopped && timed_launches_add(watched.key, launch);

	pthread_mutex_lock(&lock);
	is_watched = is_watched && vector_push(&arrivals, watched);
	watched_count += is_watched;
	launches_under_way += !is_watched;
	pthread_mutex_unlock(&lock);
	if (!is_watched)
		next.clReleaseEvent(event);
}

void events_watch(cl_event event, const struct launch *launch)
{
	watch(event, launch, true);
}

void events_watch_untimed(cl_event event, const struct launch *launch)
{
	watch(event, launch, false);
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
		if (watched.is_timed)
			timed_launches_complete(watched.key, start, end);
		else
			timed_launches_complete_untimed(watched.key);
		/* The last event takes its context along, whose compiler may be torn down. */
		if (!exit_has_begun())
			next.clReleaseEvent(watched.event);
	}
	timed_launches_deliver();
	watched_count -= running.count - kept;
	running.count = kept;
	say_goodbye_if_done();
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

/* During the exit, only a call of the program shows that the runtime still works. */
static bool on_tick(bool is_asked)
{
	(void)is_asked;
	pthread_mutex_lock(&collection_lock);
	bool goes_on = !has_stopped && !exit_has_begun();
	if (goes_on && watched_count)
		collect_locked();
	pthread_mutex_unlock(&collection_lock);
	return goes_on;
}

/* What still runs is kept, as a later handler may wait for it. */
static void on_exit_of_process(void)
{
	exit_begin();
	/* A signal handler has called exit(). The worker knows if launches are lost by that. */
	if (hook_depth)
		has_stopped = true;
	events_collect();
}

static void abandon_the_rest(void)
{
	if (has_stopped || !watched_count)
		return;
	pthread_mutex_lock(&collection_lock);
	take_arrivals();
	timed_launches_abandon("it had not finished when the process ended");
	watched_count -= running.count;
	running.count = 0;
	say_goodbye_if_done();
	pthread_mutex_unlock(&collection_lock);
}

static void stop_in_child(void)
{
	has_stopped = true;
}

void events_start(void)
{
	pthread_atfork(NULL, NULL, stop_in_child);
	atexit(on_exit_of_process);
	exit_at_end(abandon_the_rest);
	static struct ticker ticker;
	ticker_start(&ticker, TICK_NS, on_tick);
}
