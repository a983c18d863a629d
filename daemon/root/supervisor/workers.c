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
/* For a worker to end by itself. Its user can stop it, so the supervisor never waits for one. */
#define PARTING_NS (3 * NS_PER_SECOND)
#define UNREAD_MAX_BYTES (64UL << 20)
/* A few requests. One can take a millisecond of the loop that all sessions share. */
#define TURN_BYTES 256
/* The largest is a pass's list of counters. */
#define REQUEST_MAX_BYTES (128 << 10)

struct entry {
	struct supervised session;
	struct workers *workers;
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
	requests_remove_session(&entry->session);
	close(entry->client_fd);
}

static void dismiss(struct entry *entry, const char *why)
{
	const struct caller *caller = &entry->session.caller;
	Acu__ServiceAnswer answer =
		MESSAGE_WITH(ACU__SERVICE_ANSWER, DISMISSAL, dismissal, (char *)why);

	if (entry->kill_ns)
		return;
	caller_log(caller, "dismissed: %s", why);
	entry->workers->requests->service_counts.dismissed_sessions++;
	caller_send(caller, (Acu__SupervisorMessage)MESSAGE_WITH(ACU__SUPERVISOR_MESSAGE, SERVICE,
								 service, &answer));
	close_session(entry);
}

void workers_dismiss_all(struct workers *workers, const char *why)
{
	for (GList *link = workers->entries.head; link; link = link->next)
		dismiss(link->data, why);
}

static bool has_hung_up(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLRDHUP }, 1, 0) > 0;
}

/* Only the largest of a user's workers pays for their sum. */
static bool takes_too_much_memory(struct entry *entry)
{
	const struct workers *workers = entry->workers;
	size_t sum = 0;

	entry->resident_bytes = worker_process_resident_bytes(&entry->worker);
	for (const GList *link = workers->entries.head; link; link = link->next) {
		const struct entry *other = link->data;

		if (other->session.caller.uid != entry->session.caller.uid || other->kill_ns)
			continue;
		if (other->resident_bytes > entry->resident_bytes)
			return false;
		sum += other->resident_bytes;
	}
	return sum >> 20 >= workers->config->limits[LIMIT_MEMORY_MIB_PER_USER];
}

static bool has_idled(const struct entry *entry)
{
	return !entry->session.command &&
	       (clock_now_ns() - entry->session.arrived_ns) / NS_PER_SECOND >=
		       entry->workers->config->limits[LIMIT_IDLE_SECONDS];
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
	struct supervised *session = &((struct entry *)owner)->session;

	if (channel_unsent_bytes(session->caller.worker) > UNREAD_MAX_BYTES)
		return -ENOBUFS;
	return requests_answer(session, request);
}

static void on_worker_end(void *owner, int error)
{
	struct entry *entry = owner;

	if (error) {
		caller_log(&entry->session.caller, "refused a request of the worker: %s",
			   g_strerror(-error));
		kill(entry->worker.pid, SIGKILL);
	}
	close_session(entry);
}

static bool has_room(const struct workers *workers, uid_t user, GError **error)
{
	const unsigned *limits = workers->config->limits;
	unsigned own = 0;

	for (const GList *link = workers->entries.head; link; link = link->next)
		own += ((const struct entry *)link->data)->session.caller.uid == user;
	if (own >= limits[LIMIT_SESSIONS_PER_USER])
		return fail(error,
			    "this user has %u sessions, the most that sessions-per-user allows",
			    own);
	return workers->entries.length < limits[LIMIT_SESSIONS] ||
	       fail(error, "there are %u sessions, the most that its configuration allows",
		    workers->entries.length);
}

static void add_worker(struct workers *workers, const struct caller *caller, int client_fd,
		       const struct worker_process *worker)
{
	static const struct channel_handlers handlers = { &acu__supervisor_request__descriptor,
							  on_request, on_worker_end };
	struct entry *entry = g_new(struct entry, 1);

	*entry = (struct entry){
		.session.caller = *caller,
		.workers = workers,
		.worker = *worker,
		.client_fd = client_fd,
		.check = event_new(workers->loop, -1, EV_PERSIST, on_check, entry),
	};
	entry->session.caller.worker = channel_create(workers->loop, worker->fd, &handlers, entry);
	channel_set_limits(entry->session.caller.worker,
			   (struct channel_limits){ TURN_BYTES, REQUEST_MAX_BYTES });
	evtimer_add(entry->check, &(struct timeval){ .tv_usec = CHECK_US });
	g_queue_push_tail(&workers->entries, entry);
	admission_log(caller);
	requests_add_session(workers->requests, &entry->session);
}

void workers_add(struct workers *workers, int client_fd)
{
	g_autoptr(GError) error = NULL;
	struct worker_process worker;
	struct credentials who;
	bool is_known = credentials_of_peer(&who, client_fd, &error);
	const struct caller caller = { .id = ++workers->last_id,
				       .uid = who.uid,
				       .pid = who.pid,
				       .rights = admission_rights(workers->config, &who) };

	if (is_known && has_room(workers, who.uid, &error) &&
	    worker_process_start(&worker, client_fd, workers->folder, who.uid, &error)) {
		add_worker(workers, &caller, client_fd, &worker);
	} else {
		caller_log(&caller, "refused a connection: %s", error->message);
		workers->requests->service_counts.refused_connections++;
		admission_refuse(client_fd, error->message);
	}
	credentials_finish(&who);
}

static void remove_worker(struct entry *entry, int status)
{
	struct caller *caller = &entry->session.caller;

	close_session(entry);
	if (WIFSIGNALED(status))
		caller_log(caller, "ended; the worker died of signal %d", WTERMSIG(status));
	else if (status)
		caller_log(caller, "ended; the worker failed with status %d", WEXITSTATUS(status));
	else
		caller_log(caller, "ended");
	entry->workers->requests->service_counts.failed_workers += status != 0;
	g_queue_remove(&entry->workers->entries, entry);
	worker_process_finish(&entry->worker);
	channel_destroy(caller->worker);
	event_free(entry->check);
	g_free(entry);
}

void workers_reap(struct workers *workers)
{
	for (GList *link = workers->entries.head; link;) {
		struct entry *entry = link->data;
		int status;

		link = link->next;
		if (waitpid(entry->worker.pid, &status, WNOHANG) > 0)
			remove_worker(entry, status);
	}
}
