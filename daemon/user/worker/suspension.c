#include "daemon/user/worker/suspension.h"

#include <signal.h>

#include "daemon/base/process.h"
#include "daemon/user/worker/peer.h"
#include "daemon/user/worker/peer_lease.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"

#define CHECK_US 10000
#define WATCH_US 100000
/* Between two ticks. The worker has then been frozen with its job, which now runs again. */
#define FROZEN_NS (500 * NS_PER_MS)
#define ANCESTORS_MAX 32
#define SLURM_STEP_DAEMON "slurmstepd"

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

static bool is_stopped(pid_t pid)
{
	struct process_facts facts;

	return process_read(pid, &facts) && facts.is_stopped && !facts.is_traced;
}

/* A stop that came after the job was resumed would be for good. */
static bool has_been_resumed(struct suspension *suspension)
{
	const GPtrArray *leases = suspension->session->leases;
	int64_t gap_ns = clock_now_ns() - suspension->last_tick_ns;

	suspension->last_tick_ns += gap_ns;
	if (!suspension->stopped_pid || is_stopped(suspension->stopped_pid))
		return false;
	for (guint i = 0; gap_ns < FROZEN_NS && i < leases->len; i++) {
		const struct peer_lease *lease = leases->pdata[i];

		if (lease->pid == suspension->stopped_pid && lease->was_continued &&
		    evtimer_pending(suspension->check, NULL))
			return false;
	}
	return true;
}

static void on_check(int fd, short events, void *data)
{
	struct suspension *suspension = data;
	struct session *session = suspension->session;
	(void)fd, (void)events;

	if (has_been_resumed(suspension)) {
		suspension_set(suspension, false);
		return;
	}
	/* A holder cannot finish its window while it waits for an acu that is stopped too. */
	if (is_stopped(session->client_pid))
		peer_skip_barriers(session);
	if (continue_holders(session->leases) && clock_now_ns() < suspension->deadline_ns)
		return;
	evtimer_del(suspension->check);
	/* The program has had its SIGTSTP, and may have a handler for that. */
	signal_continued(session->leases, SIGSTOP);
	/* The stop takes a moment to show. */
	suspension->deadline_ns = clock_now_ns() + WATCH_US * NS_PER_US;
	TELL_CLIENT(session, SUSPENDED, suspended, true);
}

/* Slurm signals only a step's own tasks, such as a script, and 2 s later stops all the rest. */
static pid_t find_stopped_task(pid_t pid)
{
	struct process_facts own, parent;

	for (int i = 0;
	     i < ANCESTORS_MAX && process_read(pid, &own) && process_read(own.parent, &parent);
	     i++, pid = own.parent)
		if (g_str_equal(parent.name, SLURM_STEP_DAEMON))
			return is_stopped(pid) ? pid : 0;
	return 0;
}

static pid_t find_stopped_by_launcher(const struct session *session)
{
	pid_t found = 0;

	for (guint i = 0; !found && i < session->leases->len; i++) {
		const struct peer_lease *lease = session->leases->pdata[i];

		if (!peer_lease_has_counters(lease))
			continue;
		/* Open MPI passes Ctrl-Z on as SIGSTOP. */
		found = session->request->is_rank && is_stopped(session->client_pid)
				? session->client_pid
				: find_stopped_task(lease->pid ? lease->pid : session->client_pid);
	}
	return found;
}

static void on_watch(int fd, short events, void *data)
{
	struct suspension *suspension = data;
	(void)fd, (void)events;

	if (!suspension->session->is_suspended) {
		suspension->stopped_pid = find_stopped_by_launcher(suspension->session);
		if (suspension->stopped_pid)
			suspension_set(suspension, true);
	} else if (!evtimer_pending(suspension->check, NULL) &&
		   clock_now_ns() > suspension->deadline_ns && has_been_resumed(suspension)) {
		suspension_set(suspension, false);
	}
}

void suspension_set(struct suspension *suspension, bool is_suspended)
{
	suspension->session->is_suspended = is_suspended;
	if (is_suspended) {
		suspension->deadline_ns = clock_now_ns() + SUSPENSION_SECONDS * NS_PER_SECOND;
		evtimer_add(suspension->check, &(struct timeval){ .tv_usec = CHECK_US });
		suspension->last_tick_ns = clock_now_ns();
		continue_holders(suspension->session->leases);
	} else {
		suspension->stopped_pid = 0;
		evtimer_del(suspension->check);
		signal_continued(suspension->session->leases, SIGCONT);
	}
}

void suspension_init(struct suspension *suspension, struct session *session)
{
	*suspension = (struct suspension){
		session, .check = event_new(session->loop, -1, EV_PERSIST, on_check, suspension),
		.watch = event_new(session->loop, -1, EV_PERSIST, on_watch, suspension)
	};
}

void suspension_start_watch(struct suspension *suspension)
{
	evtimer_add(suspension->watch, &(struct timeval){ .tv_usec = WATCH_US });
}

void suspension_finish(struct suspension *suspension)
{
	event_free(suspension->check);
	event_free(suspension->watch);
}
