#include "agent/opencl/isolation.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/base/lock.h"
#include "agent/base/number_map.h"
#include "agent/link/link.h"
#include "agent/opencl/commands.h"
#include "proto/support/clock.h"

#define LAUNCH_WAIT_VARIABLE "ACU_OPENCL_WAIT_SECONDS"
#define LAUNCH_WAIT_SECONDS 30
#define WAIT_SLICE_NS (20 * NS_PER_MS)
#define EARLIER_WORK_NS (10 * NS_PER_SECOND)
/* Work that outlasted one full wait is probably waiting for the program. */
#define REPEATED_EARLIER_WORK_NS (2 * NS_PER_MS)
/* A launch that takes longer than this to start is being compiled or loaded. */
#define PROMPT_START_NS (200 * NS_PER_US)

static const char may_wait_for_host[] = "it may be waiting for the program, so it is only timed";
static const char took_too_long[] = "the kernel outlasted " LAUNCH_WAIT_VARIABLE
				    " and may be waiting for the program, so it is only timed";

static struct {
	/* Held around a launch in isolation. */
	pthread_mutex_t lock;
	sem_t command_ended;
	atomic_int open_user_events;
	atomic_int launches_outside;
	atomic_bool has_shared_atomics;
} process = { .lock = PTHREAD_MUTEX_INITIALIZER };

static struct isolation_session {
	/* A set. Waiting for these again would hold the program up at every launch. */
	struct number_map overdue_functions;
	bool last_wait_failed;
} session;

/* The launch in isolation. The runtime's threads write here too. */
static struct {
	Acu__ProcessCountersStart start;
	atomic_uintptr_t serial;
	atomic_bool is_disturbed;
	atomic_int_fast64_t counting_since_ns;
	/* By the host's clock, or 0. */
	atomic_int_fast64_t restarted_ns;
	atomic_int_fast64_t ended_ns;
} current = { .start = ACU__PROCESS_COUNTERS_START__INIT };

static bool may_block(void)
{
	return !is_in_callback && process.open_user_events <= 0 && !process.has_shared_atomics;
}

static void CL_CALLBACK on_ended(cl_event event, cl_int status, void *serial)
{
	(void)event, (void)status;
	if ((uintptr_t)serial == current.serial)
		current.ended_ns = clock_now_ns();
	sem_post(&process.command_ended);
}

static bool wait_for(cl_command_queue queue, cl_event event, uintptr_t serial, int64_t deadline_ns)
{
	next.clSetEventCallback(event, CL_COMPLETE, on_ended, (void *)serial);
	next.clFlush(queue);
	while (!event_has_ended(event)) {
		struct timespec slice_end = clock_timespec(clock_now_ns() + WAIT_SLICE_NS);

		if (!may_block() || clock_now_ns() > deadline_ns)
			return false;
		sem_clockwait(&process.command_ended, CLOCK_MONOTONIC, &slice_end);
	}
	return true;
}

static bool wait_for_earlier_work(const struct call *call)
{
	int64_t deadline = clock_now_ns() +
			   (session.last_wait_failed ? REPEATED_EARLIER_WORK_NS : EARLIER_WORK_NS);
	cl_event marker = call_enqueue_marker(call);

	if (!marker)
		return false;

	bool is_idle = wait_for(call->queue, marker, 0, deadline);
	next.clReleaseEvent(marker);
	while (is_idle && (commands_collect(NULL) || process.launches_outside > 0)) {
		is_idle = may_block() && clock_now_ns() < deadline;
		clock_sleep_ns(NS_PER_MS);
	}
	session.last_wait_failed = !is_idle;
	return is_idle;
}

static bool start_counting(void)
{
	bool started = link_call_acknowledged(
		AGENT_MESSAGE(PROCESS_COUNTERS_START, process_counters_start, &current.start),
		NULL);

	current.counting_since_ns = clock_now_ns();
	return started;
}

/* Returns why the worker is not counting, or NULL. */
static const char *begin_locked(const struct call *call, const struct launch *launch)
{
	if (number_map_find(&session.overdue_functions, launch->function))
		return took_too_long;
	current.is_disturbed = false;
	current.restarted_ns = current.ended_ns = 0;
	current.start.device = launch->device;
	current.start.waiting_thread = gettid();
	return wait_for_earlier_work(call) && start_counting()
		       ? NULL
		       : "earlier work was still running, so it is only timed";
}

/* PoCL compiles for each new launch shape on the threads that then run it. */
static void CL_CALLBACK on_running(cl_event event, cl_int status, void *serial)
{
	(void)event, (void)status;
	if ((uintptr_t)serial != current.serial ||
	    (uint32_t)gettid() == current.start.waiting_thread ||
	    clock_now_ns() - current.counting_since_ns < PROMPT_START_NS)
		return;
	start_counting();
	current.restarted_ns = clock_now_ns();
}

static uint64_t duration_of(cl_event event)
{
	uint64_t start, end;

	event_read_times(event, &start, &end);
	if (!start || end <= start)
		return 0;

	/* The runtime's own figure includes our call to the worker. */
	uint64_t since_restart =
		(current.ended_ns ? current.ended_ns : clock_now_ns()) - current.restarted_ns;
	return current.restarted_ns && since_restart < end - start ? since_restart : end - start;
}

/* Nothing shows that a kernel polls memory which the program is yet to write. */
static int64_t launch_wait_ns(void)
{
	const char *text = getenv(LAUNCH_WAIT_VARIABLE);
	long seconds = text ? strtol(text, NULL, 10) : 0;

	if (seconds <= 0)
		seconds = LAUNCH_WAIT_SECONDS;
	return (seconds < INT32_MAX ? seconds : INT32_MAX) * NS_PER_SECOND;
}

int64_t isolation_patience_ns(void)
{
	return may_block() ? launch_wait_ns() : WAIT_SLICE_NS;
}

/* Takes over the event. */
static void finish_locked(cl_command_queue queue, cl_event event, struct launch *launch)
{
	next.clSetEventCallback(event, CL_RUNNING, on_running, (void *)current.serial);

	int64_t deadline = clock_now_ns() + launch_wait_ns();
	bool has_ended = wait_for(queue, event, current.serial, deadline);
	if (has_ended && !current.is_disturbed && (launch->duration_ns = duration_of(event))) {
		Acu__Launch message = launch_message(launch);

		link_call_acknowledged(
			AGENT_MESSAGE(PROCESS_COUNTERS_END, process_counters_end, &message), NULL);
		next.clReleaseEvent(event);
		return;
	}
	launch->missing_reason = has_ended ? "another launch ran beside it" : may_wait_for_host;
	if (!has_ended && clock_now_ns() > deadline) {
		number_map_put(&session.overdue_functions, launch->function, (void *)took_too_long);
		launch->missing_reason = took_too_long;
	}
	commands_follow_launch(event, launch, true);
}

bool isolation_run(struct call *call, struct launch *launch)
{
	if (!may_block()) {
		launch->missing_reason = may_wait_for_host;
		return false;
	}
	lock_take(&process.lock, LOCK_OPENCL_ISOLATION);
	current.serial++;
	launch->missing_reason = begin_locked(call, launch);

	bool is_counting = !launch->missing_reason;
	cl_event event = is_counting ? call_enqueue(call) : NULL;
	if (event)
		finish_locked(call->queue, event, launch);
	current.serial++;
	lock_release(&process.lock, LOCK_OPENCL_ISOLATION);
	return is_counting;
}

static void CL_CALLBACK on_outside_ended(cl_event event, cl_int status, void *unused)
{
	(void)event, (void)status, (void)unused;
	process.launches_outside--;
}

void isolation_run_outside(struct call *call, bool is_awaited, cl_event *event)
{
	/* In this order, a launch that begins isolation meanwhile sees one or the other. */
	process.launches_outside += is_awaited;
	current.is_disturbed = true;
	if (!is_awaited && !event) {
		call_pass_on(call);
		return;
	}

	cl_event own = call_enqueue(call);
	if (is_awaited &&
	    (!own || next.clSetEventCallback(own, CL_COMPLETE, on_outside_ended, NULL)))
		process.launches_outside--;
	else if (is_awaited)
		next.clFlush(call->queue);
	if (event)
		*event = own;
	else if (own)
		next.clReleaseEvent(own);
}

void isolation_reset(void)
{
	number_map_clear(&session.overdue_functions, NULL);
	session = (struct isolation_session){ 0 };
}

static cl_event CL_API_CALL create_user_event(cl_context context, cl_int *status)
{
	cl_event event = next.clCreateUserEvent(context, status);

	process.open_user_events += event != NULL;
	return event;
}

static cl_int CL_API_CALL set_user_event_status(cl_event event, cl_int execution_status)
{
	cl_int status = next.clSetUserEventStatus(event, execution_status);

	process.open_user_events -= status == CL_SUCCESS;
	return status;
}

static bool is_last_reference_to_open_user_event(cl_event event)
{
	cl_command_type type;
	cl_uint references;

	return !next.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof(type), &type, NULL) &&
	       type == CL_COMMAND_USER && !event_has_ended(event) &&
	       !next.clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof(references),
				    &references, NULL) &&
	       references == 1;
}

/* Nobody can set a user event that is gone, so nothing waits for the program there. */
static cl_int CL_API_CALL release_event(cl_event event)
{
	if (process.open_user_events > 0 && is_last_reference_to_open_user_event(event))
		process.open_user_events--;
	return next.clReleaseEvent(event);
}

static void *CL_API_CALL allocate_shared(cl_context context, cl_svm_mem_flags flags, size_t size,
					 unsigned alignment)
{
	if (flags & CL_MEM_SVM_ATOMICS)
		process.has_shared_atomics = true;
	return next.clSVMAlloc(context, flags, size, alignment);
}

struct program_callback {
	void(CL_CALLBACK *function)(cl_event, cl_int, void *);
	void *data;
};

static void CL_CALLBACK run_program_callback(cl_event event, cl_int status, void *data)
{
	struct program_callback callback = *(struct program_callback *)data;
	bool was_in_callback = is_in_callback;

	free(data);
	is_in_callback = true;
	callback.function(event, status, callback.data);
	is_in_callback = was_in_callback;
}

/* A callback runs on the very thread that would have to run its launch. */
static cl_int CL_API_CALL set_event_callback(cl_event event, cl_int type,
					     void(CL_CALLBACK *function)(cl_event, cl_int, void *),
					     void *data)
{
	struct program_callback *callback = function ? malloc(sizeof(*callback)) : NULL;

	if (!callback)
		return next.clSetEventCallback(event, type, function, data);
	*callback = (struct program_callback){ function, data };

	cl_int status = next.clSetEventCallback(event, type, run_program_callback, callback);
	if (status)
		free(callback);
	return status;
}

void isolation_install(cl_icd_dispatch *hooks)
{
	sem_init(&process.command_ended, 0, 0);
	hooks->clCreateUserEvent = create_user_event;
	hooks->clSetUserEventStatus = set_user_event_status;
	hooks->clReleaseEvent = release_event;
	hooks->clSVMAlloc = allocate_shared;
	hooks->clSetEventCallback = set_event_callback;
}
