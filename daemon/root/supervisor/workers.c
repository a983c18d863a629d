#include "daemon/root/supervisor/workers.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/base/process.h"
#include "daemon/base/session_folder.h"
#include "proto/frame.h"
#include "proto/support/clock.h"
#include "proto/support/failure.h"
#include "proto/support/spawn.h"
#include "session.pb-c.h"

#define CHECK_US 250000
/* For a worker to end by itself. Its user can stop it, so the supervisor never waits for one. */
#define PARTING_NS (3 * NS_PER_SECOND)
#define UNREAD_MAX_BYTES (64UL << 20)
/* A few requests. One can take a millisecond of the loop that all sessions share. */
#define TURN_BYTES 256
/* The largest is a pass's list of counters. */
#define REQUEST_MAX_BYTES (128 << 10)

struct child {
	struct supervised session;
	struct workers *workers;
	GPid pid;
	char *folder;
	/* Kept only to see the client hang up. */
	int client_fd;
	struct event *check;
	size_t resident_bytes;
	/* When the worker is to be killed; 0 while the session lasts. */
	int64_t kill_ns;
};

static const char *verdict(const char *why_not)
{
	return *why_not ? "refused" : "granted";
}

static void log_admission(const struct caller *caller)
{
	const Acu__Rights *rights = &caller->rights;

	caller_log(caller, "process %d connected; profile %s, device-counters %s, clocks %s",
		   caller->pid, verdict(rights->why_no_session), verdict(rights->why_no_sampling),
		   verdict(rights->why_no_clocks));
}

void workers_refuse(int client_fd, const char *why)
{
	g_autofree char *text = g_strdup_printf("acud cannot start a session: %s.", why);
	Acu__SessionMessage message = MESSAGE_WITH(ACU__SESSION_MESSAGE, REFUSAL, refusal, text);
	size_t size;
	uint8_t *frame = frame_pack(&message.base, &size);

	send(client_fd, FRAME_GREETING, FRAME_GREETING_BYTES, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (frame)
		send(client_fd, frame, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	free(frame);
	close(client_fd);
}

static void close_session(struct child *child)
{
	if (child->kill_ns)
		return;
	child->kill_ns = clock_now_ns() + PARTING_NS;
	requests_remove_session(&child->session);
	close(child->client_fd);
}

static void dismiss(struct child *child, const char *why)
{
	const struct caller *caller = &child->session.caller;
	Acu__ServiceAnswer answer =
		MESSAGE_WITH(ACU__SERVICE_ANSWER, DISMISSAL, dismissal, (char *)why);

	if (child->kill_ns)
		return;
	caller_log(caller, "dismissed: %s", why);
	child->workers->requests->service_counts.dismissed_sessions++;
	CALLER_SEND(caller, SERVICE, service, &answer);
	close_session(child);
}

void workers_dismiss_all(struct workers *workers, const char *why)
{
	for (GList *link = workers->children.head; link; link = link->next)
		dismiss(link->data, why);
}

/* Only the largest of a user's workers pays for their sum. */
static bool takes_too_much_memory(struct child *child)
{
	const struct workers *workers = child->workers;
	size_t sum = 0;

	child->resident_bytes = process_resident_bytes(child->pid);
	for (const GList *link = workers->children.head; link; link = link->next) {
		const struct child *other = link->data;

		if (other->session.caller.uid != child->session.caller.uid || other->kill_ns)
			continue;
		if (other->resident_bytes > child->resident_bytes)
			return false;
		sum += other->resident_bytes;
	}
	return sum >> 20 >= workers->config->limits[LIMIT_MEMORY_MIB_PER_USER];
}

static bool has_idled(const struct child *child)
{
	return !child->session.command &&
	       (clock_now_ns() - child->session.arrived_ns) / NS_PER_SECOND >=
		       child->workers->config->limits[LIMIT_IDLE_SECONDS];
}

static void on_check(int fd, short events, void *data)
{
	struct child *child = data;
	(void)fd, (void)events;

	if (child->kill_ns) {
		if (clock_now_ns() >= child->kill_ns)
			kill(child->pid, SIGKILL);
	} else if (poll(&(struct pollfd){ .fd = child->client_fd, .events = POLLRDHUP }, 1, 0) >
		   0) {
		close_session(child);
	} else if (has_idled(child)) {
		dismiss(child, "no profile began within idle-seconds");
	} else if (takes_too_much_memory(child)) {
		dismiss(child, "this user's sessions take more than memory-mib-per-user");
	}
}

static int on_request(void *owner, void *request)
{
	struct supervised *session = &((struct child *)owner)->session;

	if (channel_unsent_bytes(session->caller.worker) > UNREAD_MAX_BYTES)
		return -ENOBUFS;
	return requests_answer(session, request);
}

static void on_worker_end(void *owner, int error)
{
	struct child *child = owner;

	if (error) {
		caller_log(&child->session.caller, "refused a request of the worker: %s",
			   g_strerror(-error));
		kill(child->pid, SIGKILL);
	}
	close_session(child);
}

static bool has_room(const struct workers *workers, uid_t user, GError **error)
{
	const unsigned *limits = workers->config->limits;
	unsigned own = 0;

	for (const GList *link = workers->children.head; link; link = link->next)
		own += ((const struct child *)link->data)->session.caller.uid == user;
	if (own >= limits[LIMIT_SESSIONS_PER_USER])
		return fail(error,
			    "this user has %u sessions, the most that sessions-per-user allows",
			    own);
	return workers->children.length < limits[LIMIT_SESSIONS] ||
	       fail(error, "there are %u sessions, the most that its configuration allows",
		    workers->children.length);
}

/*
 * A worker of the service becomes the user behind `client_fd`. It has the supervisor's environment,
 * and nothing of that user's.
 */
static bool start_worker(struct workers *workers, const struct caller *caller, int client_fd,
			 GError **error)
{
	static const struct channel_handlers handlers = { &acu__supervisor_request__descriptor,
							  on_request, on_worker_end };
	bool is_service = workers->folder != NULL;
	struct session_sockets sockets;
	g_autofree char *folder = session_folder_create(
		workers->folder, is_service ? caller->uid : geteuid(), &sockets, error);
	GPid pid;

	if (!folder)
		return false;

	const int fds[] = { client_fd, sockets.agents, sockets.counts };
	const struct spawn spawn = { is_service ? "--service-worker" : "--worker", folder,
				     .fds = fds, .fd_count = COUNT_OF(fds) };
	int fd = spawn_acud(spawn, &pid, error);
	session_sockets_close(&sockets);
	if (fd < 0) {
		session_folder_remove(folder);
		return false;
	}

	struct child *child = g_new(struct child, 1);
	*child = (struct child){
		.session.caller = *caller,
		.workers = workers,
		.pid = pid,
		.folder = g_steal_pointer(&folder),
		.client_fd = client_fd,
		.check = event_new(workers->loop, -1, EV_PERSIST, on_check, child),
	};
	child->session.caller.worker = channel_create(workers->loop, fd, &handlers, child);
	channel_set_limits(child->session.caller.worker,
			   (struct channel_limits){ TURN_BYTES, REQUEST_MAX_BYTES });
	evtimer_add(child->check, &(struct timeval){ .tv_usec = CHECK_US });
	g_queue_push_tail(&workers->children, child);
	log_admission(caller);
	requests_add_session(workers->requests, &child->session);
	return true;
}

void workers_add(struct workers *workers, int client_fd)
{
	g_autoptr(GError) error = NULL;
	struct credentials who;
	bool is_known = credentials_of_peer(&who, client_fd, &error);
	const struct caller caller = { .id = ++workers->last_id,
				       .uid = who.uid,
				       .pid = who.pid,
				       .rights = config_rights(workers->config, &who) };

	if (!is_known || !has_room(workers, who.uid, &error) ||
	    !start_worker(workers, &caller, client_fd, &error)) {
		caller_log(&caller, "refused a connection: %s", error->message);
		workers->requests->service_counts.refused_connections++;
		workers_refuse(client_fd, error->message);
	}
	credentials_finish(&who);
}

static void remove_worker(struct child *child, int status)
{
	struct caller *caller = &child->session.caller;

	close_session(child);
	if (WIFSIGNALED(status))
		caller_log(caller, "ended; the worker died of signal %d", WTERMSIG(status));
	else if (status)
		caller_log(caller, "ended; the worker failed with status %d", WEXITSTATUS(status));
	else
		caller_log(caller, "ended");
	child->workers->requests->service_counts.failed_workers += status != 0;
	g_queue_remove(&child->workers->children, child);
	session_folder_remove(child->folder);
	g_free(child->folder);
	channel_destroy(caller->worker);
	event_free(child->check);
	g_free(child);
}

void workers_reap(struct workers *workers)
{
	for (GList *link = workers->children.head; link;) {
		struct child *child = link->data;
		int status;

		link = link->next;
		if (waitpid(child->pid, &status, WNOHANG) > 0)
			remove_worker(child, status);
	}
}
