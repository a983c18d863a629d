#include "agent/trace/delivery.h"

#include <errno.h>

#include "agent/base/exit.h"
#include "agent/trace/outbox.h"

#define WAIT_PATIENCE_NS (500 * NS_PER_MS)
#define EXIT_PATIENCE_NS (5 * NS_PER_SECOND)
#define PROGRESS_PATIENCE_NS (2 * NS_PER_SECOND)

struct budget {
	/* What deliveries may take in a row, and how long it takes to earn one nanosecond back. */
	int64_t burst_ns;
	int64_t ns_per_ns;
};

static const struct budget abrupt_budget = { NS_PER_SECOND, 100 };
static const struct budget usual_budget = { 20 * NS_PER_MS, 200 };

static struct ticker sender;

static struct delivery_session {
	atomic_bool has_started;
	/* How often, and when next, a batch that is not full is sent. */
	int64_t flush_interval_ns;
	int64_t flush_ns;
	atomic_bool is_end_expected;
	/* A bit for each runtime. */
	atomic_uint expected_work;
	/* When all that deliveries have taken is earned back. */
	_Atomic int64_t repaid_ns;
	/* One wait in vain is enough for an exit. */
	atomic_bool has_given_up;
	atomic_bool has_waited;
} session;

void delivery_expect_work(enum link_sender runtime)
{
	session.expected_work |= 1U << runtime;
	link_expect_more(runtime);
}

void delivery_has_all_work(enum link_sender runtime)
{
	session.expected_work &= ~(1U << runtime);
	link_expect_no_more(runtime);
}

static bool await_tick(struct ticker *ticker, int64_t deadline_ns)
{
	return !ticker || ticker_await(ticker, ticker_ask(ticker), deadline_ns);
}

static bool on_tick(bool is_asked)
{
	Acu__Empty empty = ACU__EMPTY__INIT;
	bool is_whole = is_asked && !session.expected_work;
	uint64_t deliveries = outbox_counts()->deliveries;
	bool flushes = is_asked || clock_now_ns() >= session.flush_ns;

	if (flushes)
		session.flush_ns = clock_now_ns() + session.flush_interval_ns;
	outbox_send(flushes);
	/* The service takes each batch for a sign that more will come. */
	if (link_is_for_dispatch_counts() && outbox_counts()->deliveries != deliveries)
		session.is_end_expected = true;
	if (is_whole && atomic_exchange(&session.is_end_expected, false))
		link_call_acknowledged(AGENT_MESSAGE(TRACE_END, trace_end, &empty), NULL);
	return link_is_up();
}

/* Waits for as long as the worker makes progress. */
static bool flush_patiently(void)
{
	unsigned flush = ticker_ask(&sender);
	uint64_t seen = outbox_counts()->deliveries;
	int64_t deadline_ns = clock_now_ns() + PROGRESS_PATIENCE_NS;

	while (!ticker_await(&sender, flush, clock_now_ns() + TICK_NS)) {
		if (seen != outbox_counts()->deliveries)
			deadline_ns = clock_now_ns() + PROGRESS_PATIENCE_NS;
		seen = outbox_counts()->deliveries;
		if (sender.must_stop || clock_now_ns() >= deadline_ns)
			return false;
	}
	return true;
}

static void deliver_at_exit(struct ticker *collector)
{
	if (session.has_given_up)
		return;

	bool is_collected = await_tick(collector, clock_now_ns() + EXIT_PATIENCE_NS);
	if (!flush_patiently() || !is_collected)
		session.has_given_up = true;
}

static void deliver_within_budget(struct ticker *collector)
{
	const struct budget *budget = exit_may_be_abrupt() ? &abrupt_budget : &usual_budget;
	int64_t start_ns = clock_now_ns();
	/* The worker has yet to ask the driver about the device, which others may keep busy. */
	bool is_first = exit_may_be_abrupt() && !link_is_for_dispatch_counts() &&
			!atomic_exchange(&session.has_waited, true);
	int64_t deadline_ns = start_ns + (is_first ? EXIT_PATIENCE_NS : WAIT_PATIENCE_NS);

	if (session.repaid_ns - start_ns > budget->burst_ns * budget->ns_per_ns)
		return;
	if (await_tick(collector, deadline_ns))
		await_tick(&sender, deadline_ns);
	if (!is_first)
		session.repaid_ns = (session.repaid_ns > start_ns ? session.repaid_ns : start_ns) +
				    (clock_now_ns() - start_ns) * budget->ns_per_ns;
}

void delivery_after_wait(struct ticker *collector)
{
	int saved_errno = errno;

	if (session.has_started && link_is_up() &&
	    (exit_has_begun() || session.expected_work || !outbox_is_empty()))
		(exit_has_begun() ? deliver_at_exit : deliver_within_budget)(collector);
	errno = saved_errno;
}

void delivery_after_cleanup(void)
{
	if (!session.expected_work && !outbox_is_empty() &&
	    (exit_has_ended() || exit_may_be_abrupt()))
		delivery_after_wait(NULL);
}

void delivery_hurry(void)
{
	ticker_ask(&sender);
}

void delivery_drain(void)
{
	link_stop_reconnecting();
	if (session.has_started && link_is_up())
		await_tick(&sender, INT64_MAX);
}

static void deliver_the_rest(void)
{
	delivery_after_wait(NULL);
}

bool delivery_is_complete(void)
{
	return sender.asked == sender.served && !session.is_end_expected &&
	       !session.expected_work && link_is_up();
}

void delivery_expect_end(void)
{
	session.is_end_expected = true;
}

void delivery_start(struct delivery_limits limits)
{
	outbox_open(limits.bytes);
	session.flush_interval_ns = limits.flush_ns;
	session.flush_ns = clock_now_ns() + limits.flush_ns;
	ticker_start(&sender, TICK_NS, on_tick);
	session.has_started = true;
	exit_at_end(deliver_the_rest);
}

void delivery_stop(void)
{
	ticker_stop(&sender);
	session = (struct delivery_session){ 0 };
	outbox_close();
}
