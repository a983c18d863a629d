#include "agent/trace/live.h"

#include "agent/link/link.h"
#include "agent/trace/delivery.h"
#include "agent/trace/trace.h"
#include "proto/session_memory.h"
#include "proto/support/clock.h"

/* Starting the sampler takes about a second. */
#define PATIENCE_NS (5 * NS_PER_SECOND)
#define POLL_NS (100 * NS_PER_US)

void live_note_work(void)
{
	struct live_flags *flags = link_live_flags();

	if (flags && !flags->has_new_work)
		flags->has_new_work = true;
}

void live_note_missing_work(int64_t missing_ns)
{
	struct live_flags *flags = link_live_flags();

	if (flags && !flags->missing_ns[link_slot()])
		flags->missing_ns[link_slot()] = missing_ns;
}

void live_note_collection(struct live_collection *previous, int64_t missing_ns)
{
	struct live_flags *flags = link_live_flags();
	int64_t now_ns = trace_now_ns();

	if (flags) {
		flags->collected_ns[link_slot()] =
			previous->collected_ns ? previous->collected_ns : now_ns;
		flags->missing_ns[link_slot()] =
			previous->missing_ns ? previous->missing_ns : missing_ns;
	}
	*previous = (struct live_collection){ now_ns, missing_ns };
	delivery_hurry();
}

void live_note_all_work(void)
{
	struct live_flags *flags = link_live_flags();

	if (flags)
		flags->has_all_work[link_slot()] = true;
}

void live_await_sampler(bool has_work)
{
	struct live_flags *flags = link_live_flags();
	int64_t deadline_ns = clock_now_ns() + PATIENCE_NS;

	if (!flags)
		return;
	if (has_work)
		live_note_work();
	flags->is_answered = false;
	delivery_hurry();
	while (!flags->is_answered && link_is_up() && clock_now_ns() < deadline_ns)
		clock_sleep_ns(POLL_NS);
}
