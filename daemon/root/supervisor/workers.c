#include "daemon/root/supervisor/workers.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/root/supervisor/admission.h"
#include "daemon/root/supervisor/worker_process.h"
#include "proto/message.h"
#include "proto/support/clock.h"
#include "proto/support/failure.h"

#define CHECK_US 250000
/* For a worker to end by itself. Its user can stop it, so the monitor never waits for one. */
#define PARTING_NS (3 * NS_PER_SECOND)
#define UNREAD_MAX_BYTES (64UL << 20)
/* A few requests. One can take a millisecond of the loop that all sessions share. */
#define TURN_BYTES 256
/* The largest is a pass's list of counters. */
#define REQUEST_MAX_BYTES (128 << 10)

struct entry {
	struct visitor visitor;
	struct roster *roster;
	struct worker_process worker;
	/* Kept only to see the client hang up. */
	int client_fd;
	struct event *check;
	size_t resident_bytes;
	/* When the worker is to be killed; 0 while the session lasts. */
	int64_t kill_ns;
};

static void close_session(struct entry *entry)
{
	if (entry->kill_ns)
		return;
	entry->kill_ns = clock_now_ns() + PARTING_NS;
	desk_dismiss(&entry->visitor);
	close(entry->client_fd);
}

static void dismiss(struct entry *entry, const char *why)
{
	const struct caller *caller = &entry->visitor.caller;
	Acu__ServiceAnswer answer =
		MESSAGE_WITH(ACU__SERVICE_ANSWER, DISMISSAL, dismissal, (char *)why);

	if (entry->kill_ns)
		return;
	caller_log(caller, "dismissed: %s", why);
	entry->roster->desk->service_counts.dismissed_sessions++;
	caller_send(caller, (Acu__SupervisorMessage)MESSAGE_WITH(ACU__SUPERVISOR_MESSAGE, SERVICE,
								 service, &answer));
	close_session(entry);
}

void roster_dismiss_all(struct roster *roster, const char *why)
{
	for (GList *link = roster->entries.head; link; link = link->next)
		dismiss(link->data, why);
}

static bool has_hung_up(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLRDHUP }, 1, 0) > 0;
}

/* Only the largest of a user's workers pays for their sum. */
static bool takes_too_much_memory(struct entry *entry)
{
	const struct roster *roster = entry->roster;
	size_t sum = 0;

	entry->resident_bytes = worker_process_resident_bytes(&entry->worker);
	for (const GList *link = roster->entries.head; link; link = link->next) {
		const struct entry *other = link->data;

		if (other->visitor.caller.uid != entry->visitor.caller.uid || other->kill_ns)
			continue;
		if (other->resident_bytes > entry->resident_bytes)
			return false;
		sum += other->resident_bytes;
	}
	return sum >> 20 >= roster->config->limits[LIMIT_MEMORY_MIB_PER_USER];
}

static bool has_idled(const struct entry *entry)
{
	return !entry->visitor.command &&
	       (clock_now_ns() - entry->visitor.arrived_ns) / NS_PER_SECOND >=
		       entry->roster->config->limits[LIMIT_IDLE_SECONDS];
}

static void on_check(int fd, short events, void *data)
{
	struct entry *entry = data;
	(void)fd, (void)events;

	if (entry->kill_ns) {
		if (clock_now_ns() >= entry->kill_ns)
			kill(entry->worker.pid, SIGKILL);
	} else if (has_hung_up(entry->client_fd)) {
		close_session(entry);
	} else if (has_idled(entry)) {
		dismiss(entry, "no profile began within idle-seconds");
	} else if (takes_too_much_memory(entry)) {
		dismiss(entry, "this user's sessions take more than memory-mib-per-user");
	}
}

static int on_request(void *owner, void *request)
{
	struct visitor *visitor = &((struct entry *)owner)->visitor;

	if (channel_unsent_bytes(visitor->caller.worker) > UNREAD_MAX_BYTES)
		return -ENOBUFS;
	return desk_answer(visitor, request);
}

static void on_worker_end(void *owner, int error)
{
	struct entry *entry = owner;

	if (error) {
		caller_log(&entry->visitor.caller, "refused a request of the worker: %s",
			   g_strerror(-error));
		kill(entry->worker.pid, SIGKILL);
	}
	close_session(entry);
}

static bool has_room(const struct roster *roster, uid_t user, GError **error)
{
	const unsigned *limits = roster->config->limits;
	unsigned own = 0;

	for (const GList *link = roster->entries.head; link; link = link->next)
		own += ((const struct entry *)link->data)->visitor.caller.uid == user;
	if (own >= limits[LIMIT_SESSIONS_PER_USER])
		return fail(error,
			    "this user has %u sessions, the most that sessions-per-user allows",
			    own);
	return roster->entries.length < limits[LIMIT_SESSIONS] ||
	       fail(error, "there are %u sessions, the most that its configuration allows",
		    roster->entries.length);
}

static void enrol(struct roster *roster, const struct caller *caller, int client_fd,
		  const struct worker_process *worker)
{
	static const struct channel_handlers handlers = { &acu__supervisor_request__descriptor,
							  on_request, on_worker_end };
	struct entry *entry = g_new(struct entry, 1);

	*entry = (struct entry){
		.visitor.caller = *caller,
		.roster = roster,
		.worker = *worker,
		.client_fd = client_fd,
		.check = event_new(roster->loop, -1, EV_PERSIST, on_check, entry),
	};
	entry->visitor.caller.worker = channel_create(roster->loop, worker->fd, &handlers, entry);
	channel_set_limits(entry->visitor.caller.worker,
			   (struct channel_limits){ TURN_BYTES, REQUEST_MAX_BYTES });
	evtimer_add(entry->check, &(struct timeval){ .tv_usec = CHECK_US });
	g_queue_push_tail(&roster->entries, entry);
	admission_log(caller);
	desk_admit(roster->desk, &entry->visitor);
}

void roster_add(struct roster *roster, int client_fd)
{
	g_autoptr(GError) error = NULL;
	struct worker_process worker;
	struct credentials who;
	bool is_known = credentials_of_peer(&who, client_fd, &error);
	const struct caller caller = { .id = ++roster->last_id,
				       .uid = who.uid,
				       .pid = who.pid,
				       .rights = admission_rights(roster->config, &who) };

	if (is_known && has_room(roster, who.uid, &error) &&
	    worker_process_start(&worker, client_fd, roster->folder, who.uid, &error)) {
		enrol(roster, &caller, client_fd, &worker);
	} else {
		caller_log(&caller, "refused a connection: %s", error->message);
		roster->desk->service_counts.refused_connections++;
		admission_turn_away(client_fd, error->message);
	}
	credentials_finish(&who);
}

static void strike_off(struct entry *entry, int status)
{
	struct caller *caller = &entry->visitor.caller;

	close_session(entry);
	if (WIFSIGNALED(status))
		caller_log(caller, "ended; the worker died of signal %d", WTERMSIG(status));
	else if (status)
		caller_log(caller, "ended; the worker failed with status %d", WEXITSTATUS(status));
	else
		caller_log(caller, "ended");
	entry->roster->desk->service_counts.failed_workers += status != 0;
	g_queue_remove(&entry->roster->entries, entry);
	worker_process_finish(&entry->worker);
	channel_destroy(caller->worker);
	event_free(entry->check);
	g_free(entry);
}

void roster_reap(struct roster *roster)
{
	for (GList *link = roster->entries.head; link;) {
		struct entry *entry = link->data;
		int status;

		link = link->next;
		if (waitpid(entry->worker.pid, &status, WNOHANG) > 0)
			strike_off(entry, status);
	}
}
