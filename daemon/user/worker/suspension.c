#include "daemon/user/worker/suspension.h"

#include <signal.h>

#include "daemon/base/process.h"
#include "daemon/user/worker/peer_lease.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

#define CHECK_US 10000

/* Returns whether a process is still to be waited for. */
static bool continue_holders(const GPtrArray *leases)
{
	bool is_any_left = false;

	for (guint i = 0; i < leases->len; i++) {
		struct peer_lease *lease = leases->pdata[i];
		struct process_facts facts;

		if (!peer_lease_has_counters(lease) || !process_read(lease->pid, &facts))
			continue;
		is_any_left = true;
		/* The signal may reach it later than acu, as when a launcher passes it on. */
		if (facts.is_stopped && !kill(lease->pid, SIGCONT))
			lease->was_continued = true;
	}
	return is_any_left;
}

static void signal_continued(const GPtrArray *leases, int number)
{
	for (guint i = 0; i < leases->len; i++) {
		struct peer_lease *lease = leases->pdata[i];

		if (lease->was_continued)
			kill(lease->pid, number);
		lease->was_continued &= number == SIGSTOP;
	}
}

static void on_check(int fd, short events, void *data)
{
	struct suspension *suspension = data;
	struct session *session = suspension->session;
	(void)fd, (void)events;

	if (continue_holders(session->leases) && clock_now_ns() < suspension->deadline_ns)
		return;
	evtimer_del(suspension->check);
	/* The program has had its SIGTSTP, and may have a handler for that. */
	signal_continued(session->leases, SIGSTOP);
	TELL_CLIENT(session, SUSPENDED, suspended, true);
}

void suspension_set(struct suspension *suspension, bool is_suspended)
{
	suspension->session->is_suspended = is_suspended;
	if (is_suspended) {
		suspension->deadline_ns = clock_now_ns() + SUSPENSION_SECONDS * NS_PER_SECOND;
		evtimer_add(suspension->check, &(struct timeval){ .tv_usec = CHECK_US });
		on_check(-1, 0, suspension);
	} else {
		evtimer_del(suspension->check);
		signal_continued(suspension->session->leases, SIGCONT);
	}
}

void suspension_init(struct suspension *suspension, struct session *session)
{
	*suspension =
		(struct suspension){ session, .check = event_new(session->loop, -1, EV_PERSIST,
								 on_check, suspension) };
}

void suspension_finish(struct suspension *suspension)
{
	event_free(suspension->check);
}
