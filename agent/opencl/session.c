#include "agent/opencl/session.h"

#include <stdlib.h>

#include "agent/base/lock.h"
#include "agent/opencl/commands.h"
#include "agent/opencl/device.h"
#include "agent/opencl/isolation.h"
#include "agent/session/filter.h"
#include "agent/session/session.h"
#include "agent/trace/delivery.h"
#include "proto/protocol.h"

enum occasion {
	NEVER,
	/* A program may still fork after it has listed its devices and built its kernels. */
	AT_LAUNCH,
	AT_CALL,
};

static struct {
	/* Held while a thread joins. */
	pthread_mutex_t lock;
	/* The threads that have entered the session, and those about to be turned away. */
	atomic_uint users;
	unsigned last_number;
} process = { .lock = PTHREAD_MUTEX_INITIALIZER };

static struct {
	_Atomic enum occasion joins;
	/* At most one of them is not 0. */
	atomic_uint trace;
	atomic_uint profile;
} session;

static void leave_in_child(void)
{
	session.joins = NEVER;
	session.trace = session.profile = 0;
}

static void join_locked(void)
{
	if (!process.last_number++)
		pthread_atfork(NULL, NULL, leave_in_child);

	const Acu__Welcome *welcome = link_greet("opencl");
	bool is_trace = welcome && welcome->settings->trace_kinds;
	if (is_trace)
		session_join_trace(welcome->settings);
	if (is_trace || (welcome && filter_join(welcome))) {
		commands_start(is_trace);
		*(is_trace ? &session.trace : &session.profile) = process.last_number;
	}
	session.joins = NEVER;
}

static void join(enum occasion occasion)
{
	if (session.joins < occasion)
		return;
	lock_take(&process.lock, LOCK_OPENCL_SESSION);
	if (session.joins >= occasion)
		join_locked();
	lock_release(&process.lock, LOCK_OPENCL_SESSION);
}

unsigned opencl_session_for_trace(void)
{
	join(AT_CALL);
	return session.trace;
}

unsigned opencl_session_for_profile(void)
{
	join(AT_LAUNCH);
	return session.profile;
}

bool opencl_session_enter(unsigned number)
{
	if (!number)
		return false;
	/* In this order, an end() either is seen here or waits for this thread. */
	process.users++;
	if (session.trace == number || session.profile == number)
		return true;
	opencl_session_leave();
	return false;
}

void opencl_session_leave(void)
{
	process.users--;
}

/* Before the greeting, only the environment's session can be known to be no trace. */
static void begin(void)
{
	bool may_trace =
		link_is_up() || secure_getenv(TRACE_VARIABLE) || link_wants_dispatch_counts();

	session.joins = may_trace ? AT_CALL : AT_LAUNCH;
}

static void end(void)
{
	lock_take(&process.lock, LOCK_OPENCL_SESSION);
	session.joins = NEVER;
	session.trace = session.profile = 0;
	lock_release(&process.lock, LOCK_OPENCL_SESSION);
	while (process.users)
		clock_sleep_ns(NS_PER_MS);
	commands_stop(isolation_patience_ns());
	delivery_drain();
	isolation_reset();
	opencl_device_reset();
}

void opencl_session_install(void)
{
	static const struct runtime runtime = { begin, end };

	session_add_runtime(&runtime);
}
