#include "agent/trace/delivery.h"

#include <errno.h>

#include "agent/base/exit.h"
#include "agent/trace/outbox.h"

#define WAIT_PATIENCE_NS (500 * NS_PER_MS)
#define EXIT_PATIENCE_NS (5 * NS_PER_SECOND)

struct budget {
	/* What deliveries may take in a row, and how long it takes to earn one nanosecond back. */
	int64_t burst_ns;
	int64_t ns_per_ns;
};

static const struct budget abrupt_budget = { NS_PER_SECOND, 100 };
static const struct budget usual_budget = { 20 * NS_PER_MS, 200 };

static struct delivery_session {
	atomic_bool has_started;
	/* A bit for each runtime. */
	atomic_uint expected_work;
	/* When all that deliveries have taken is earned back. */
	_Atomic int64_t repaid_ns;
	/* One wait in vain is enough for an exit. */
	atomic_bool has_given_up;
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

static bool collect(struct ticker *collector, int64_t deadline_ns)
{
	return !collector || ticker_await(collector, ticker_ask(collector), deadline_ns);
}

static void deliver_at_exit(struct ticker *collector)
{
	if (session.has_given_up)
		return;

	bool is_collected = collect(collector, clock_now_ns() + EXIT_PATIENCE_NS);
	if (!outbox_await_progress(outbox_flush(!session.expected_work)) || !is_collected)
		session.has_given_up = true;
}

static int64_t later_of(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

static void deliver_within_budget(struct ticker *collector)
{
	const struct budget *budget = exit_may_be_abrupt() ? &abrupt_budget : &usual_budget;
	int64_t start_ns = clock_now_ns();
	int64_t deadline_ns = start_ns + WAIT_PATIENCE_NS;

	if (session.repaid_ns - start_ns > budget->burst_ns * budget->ns_per_ns)
		return;
	if (collect(collector, deadline_ns))
		outbox_await(outbox_flush(!session.expected_work), deadline_ns);
	session.repaid_ns = later_of(session.repaid_ns, start_ns) +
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
	outbox_flush(!session.expected_work);
}

void delivery_drain(void)
{
	if (session.has_started && link_is_up())
		outbox_await(outbox_flush(!session.expected_work), INT64_MAX);
}

static void deliver_the_rest(void)
{
	delivery_after_wait(NULL);
}

void delivery_start(void)
{
	session.has_started = true;
	exit_at_end(deliver_the_rest);
	outbox_expect_end();
}

void delivery_stop(void)
{
	session = (struct delivery_session){ 0 };
}
