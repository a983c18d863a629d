#include "agent/trace/trace.h"

#include <pthread.h>
#include <unistd.h>

#include "agent/base/lock.h"
#include "agent/link/link.h"
#include "agent/trace/delivery.h"
#include "agent/trace/dispatch_counts.h"
#include "proto/support/clock.h"

static const struct delivery_limits session_limits = { 200 * NS_PER_MS, SIZE_MAX };

/* Held while a runtime joins. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t switch_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local uint32_t own_thread;

static struct trace_session {
	const Acu__Settings *settings;
	atomic_uint kinds;
	_Atomic int64_t epoch_ns;
	/* Under `switch_lock`. Collection is on while neither holds. */
	bool is_stopped;
	bool is_outside_ranges;
	/* 0 while collection is on. */
	_Atomic int64_t off_since_ns;
} session;

int64_t trace_time_of(int64_t monotonic_ns)
{
	return session.epoch_ns + monotonic_ns;
}

int64_t trace_now_ns(void)
{
	return trace_time_of(clock_now_ns());
}

uint32_t trace_thread(void)
{
	return own_thread ? own_thread : (own_thread = gettid());
}

void trace_forget_thread(void)
{
	own_thread = 0;
}

static int64_t monotonic_now_ns(const void *unused)
{
	(void)unused;
	return clock_now_ns();
}

bool trace_join(const Acu__Settings *session_settings)
{
	lock_take(&lock, LOCK_TRACE);
	bool is_first = !session.settings;
	if (is_first) {
		session.settings = session_settings;
		session.epoch_ns = clock_offset_ns(clock_realtime_ns, monotonic_now_ns, NULL);
		session.is_stopped = session.settings->wait_for_profiler_start;
		session.is_outside_ranges = session.settings->filter->n_includes;
		session.off_since_ns =
			session.is_stopped || session.is_outside_ranges ? trace_now_ns() : 0;
		session.kinds = session.settings->trace_kinds;
		delivery_start(link_is_for_dispatch_counts() ? dispatch_counts_start()
							     : session_limits);
	}
	delivery_expect_end();
	lock_release(&lock, LOCK_TRACE);
	return is_first;
}

bool trace_has(Acu__TraceKind kind)
{
	return (session.kinds >> kind & 1) && link_is_up();
}

bool trace_is_on(void)
{
	return !session.off_since_ns;
}

void trace_add(const struct trace_event *event)
{
	if (trace_has(event->traits.kind))
		outbox_add(event);
}

static void add_operator(const struct ended_operator *ended)
{
	trace_add(&(struct trace_event){
		.traits = { .kind = ACU__TRACE_KIND__TRACE_OPERATOR, .thread = trace_thread() },
		.name = ended->name,
		.start_ns = trace_time_of(ended->start_ns),
		.end_ns = trace_time_of(ended->end_ns),
		.correlation = ended->correlation,
		.caller = ended->caller,
	});
}

const struct operator_sink trace_operators = { trace_is_on, add_operator };

/* Leaves collection on, or off anew. */
static void end_pause(bool is_on)
{
	int64_t now_ns = trace_now_ns();
	int64_t since_ns = atomic_exchange(&session.off_since_ns, is_on ? 0 : now_ns);

	if (since_ns)
		trace_add(&(struct trace_event){ .traits.kind = ACU__TRACE_KIND__TRACE_GAP,
						 .name = "collection was off",
						 .start_ns = since_ns,
						 .end_ns = now_ns });
}

static bool set_condition(bool *condition, bool holds)
{
	lock_take(&switch_lock, LOCK_TRACE_SWITCH);
	*condition = holds;

	bool is_on = !session.is_stopped && !session.is_outside_ranges;
	bool changes = is_on != trace_is_on();
	if (changes)
		end_pause(is_on);
	lock_release(&switch_lock, LOCK_TRACE_SWITCH);
	return changes;
}

bool trace_switch(bool is_on)
{
	return !session.settings->ignore_profiler_calls &&
	       set_condition(&session.is_stopped, !is_on);
}

void trace_bound(bool is_within_ranges)
{
	set_condition(&session.is_outside_ranges, !is_within_ranges);
}

void trace_finish(void)
{
	if (!trace_is_on())
		end_pause(false);
}

void trace_close(void)
{
	trace_finish();
	delivery_drain();
	dispatch_counts_finish();
	delivery_stop();
	session = (struct trace_session){ 0 };
}
