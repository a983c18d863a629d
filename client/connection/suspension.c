#include "client/connection/suspension.h"

#include <signal.h>

#include "proto/protocol.h"
#include "proto/support/macros.h"

/* The worker may be stopped itself. */
#define PATIENCE_SECONDS (SUSPENSION_SECONDS + 1)

struct suspension {
	struct event *stop, *go_on;
	/* Pending from the signal to the answer. */
	struct event *patience;
};

static void tell_worker(struct connection *connection, bool is_suspended)
{
	if (connection->on_suspension)
		connection->on_suspension(connection->owner, is_suspended);
	connection_send(connection, CLIENT_MESSAGE(SUSPEND, suspend, is_suspended));
}

static void stop_now(int fd, short events, void *data)
{
	struct connection *connection = data;
	struct suspension *suspension = connection->suspension;
	(void)fd, (void)events;

	evtimer_del(suspension->patience);
	event_del(suspension->stop);
	raise(SIGTSTP);
	event_add(suspension->stop, NULL);
	tell_worker(connection, false);
	connection_renew_patience(connection);
}

static bool is_waiting(const struct connection *connection)
{
	return connection->suspension && evtimer_pending(connection->suspension->patience, NULL);
}

/* A second Ctrl-Z does not wait. */
static void on_stop(int number, short events, void *data)
{
	struct connection *connection = data;

	if (!is_waiting(connection))
		tell_worker(connection, true);
	if (is_waiting(connection) || !connection->channel) {
		stop_now(number, events, connection);
		return;
	}
	evtimer_add(connection->suspension->patience,
		    &(struct timeval){ .tv_sec = PATIENCE_SECONDS });
}

/* Slurm follows up with SIGSTOP, so the job may be resumed before the answer has come. */
static void on_continue(int number, short events, void *data)
{
	struct connection *connection = data;
	(void)number, (void)events;

	if (!is_waiting(connection))
		return;
	evtimer_del(connection->suspension->patience);
	tell_worker(connection, false);
}

void suspension_on_answer(struct connection *connection)
{
	/* In the next turn of the loop, after any signal that has come by now. */
	if (is_waiting(connection))
		evtimer_add(connection->suspension->patience, &(struct timeval){ 0 });
}

void suspension_start(struct connection *connection, struct event_base *loop)
{
	struct sigaction inherited;

	/* The program must inherit a signal that is ignored. */
	if (sigaction(SIGTSTP, NULL, &inherited) || inherited.sa_handler != SIG_DFL)
		return;
	connection->suspension = g_new(struct suspension, 1);
	*connection->suspension =
		(struct suspension){ evsignal_new(loop, SIGTSTP, on_stop, connection),
				     evsignal_new(loop, SIGCONT, on_continue, connection),
				     evtimer_new(loop, stop_now, connection) };
	event_add(connection->suspension->stop, NULL);
	event_add(connection->suspension->go_on, NULL);
}

void suspension_end(struct connection *connection)
{
	bool is_due = is_waiting(connection);
	g_autofree struct suspension *suspension = g_steal_pointer(&connection->suspension);

	if (!suspension)
		return;
	event_free(suspension->stop);
	event_free(suspension->go_on);
	event_free(suspension->patience);
	if (is_due)
		raise(SIGTSTP);
}
