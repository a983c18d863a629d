#include "daemon/root/supervisor/workers.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/frame.h"
#include "proto/service_socket.h"
#include "proto/support/clock.h"
#include "proto/support/session_folder.h"
#include "proto/support/spawn.h"
#include "session.pb-c.h"

#define CHECK_US 250000
/*
 * For a worker to end by itself, which is longer than it tries to reach its client. Its user can
 * stop it, so the supervisor never waits for one.
 */
#define PARTING_NS (4 * NS_PER_SECOND)
/* Monitored processes are many, and their workers small. */
#define CHECKS_PER_MONITORED_CHECK 16
#define BACKLOG_MAX_PER_USER 1024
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
	/* Keeps the next supervisor from sweeping that up. */
	int folder_lock;
	bool was_asked_to_go;
	/* Kept only to see the client hang up. */
	int client_fd;
	/* When the worker is to be killed; 0 while the session lasts. */
	int64_t kill_ns;
};

struct arrival {
	struct caller caller;
	int client_fd;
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

	service_socket_send_as_client(client_fd, FRAME_GREETING, FRAME_GREETING_BYTES);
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
	child->session.owes_dispatches &= !child->was_asked_to_go;
	requests_remove_session(&child->session);
	close(child->client_fd);
}

static void dismiss(struct child *child, const char *why)
{
	const struct caller *caller = &child->session.caller;

	if (child->kill_ns)
		return;
	caller_log(caller, "dismissed: %s", why);
	child->workers->requests->service_counts.dismissed_sessions++;
	CALLER_ANSWER(caller, DISMISSAL, dismissal, (char *)why);
	close_session(child);
}

void workers_dismiss_sessions(struct workers *workers, const char *why)
{
	for (GList *link = workers->children.head; link; link = link->next)
		if (((struct child *)link->data)->session.entry.state != MONITORED)
			dismiss(link->data, why);
}

bool workers_hand_over(struct workers *workers, bool is_last_call)
{
	static const char why[] = "acud is stopping";
	bool is_done = !workers->backlog.length;

	for (struct arrival *arrival;
	     is_last_call && (arrival = g_queue_pop_head(&workers->backlog)); g_free(arrival))
		workers_refuse(arrival->client_fd, why);
	for (GList *link = workers->children.head; link; link = link->next) {
		struct child *child = link->data;
		enum entry_state state = child->session.entry.state;

		if (child->kill_ns || state == QUEUED || state == RUNNING)
			continue;
		is_done = false;
		if (is_last_call)
			dismiss(child, why);
		else if (state == MONITORED && !child->was_asked_to_go)
			CALLER_ANSWER(&child->session.caller, HANDOVER, handover, true);
		child->was_asked_to_go = state == MONITORED;
	}
	return is_done || is_last_call;
}

static bool has_idled(const struct supervised *session)
{
	const struct entry *entry = &session->entry;

	return entry->state != QUEUED && (!session->command || entry->state == UNDECLARED) &&
	       (clock_now_ns() - MAX(session->arrived_ns, entry->admitted_ns)) / NS_PER_SECOND >=
		       session->requests->admission.config->limits[LIMIT_IDLE_SECONDS];
}

static void check_child(struct child *child)
{
	struct supervised *session = &child->session;

	if (child->kill_ns) {
		if (clock_now_ns() >= child->kill_ns)
			kill(child->pid, SIGKILL);
	} else if (session->why_ended) {
		dismiss(child, session->why_ended);
	} else if (session->entry.state == MONITORED && session->entry.memory.peak_bytes &&
		   child->workers->check_count % CHECKS_PER_MONITORED_CHECK) {
		return;
	} else if (poll(&(struct pollfd){ .fd = child->client_fd, .events = POLLRDHUP }, 1, 0) >
		   0) {
		close_session(child);
	} else if (has_idled(session)) {
		dismiss(child, "no profile began within idle-seconds");
	} else {
		session->entry.memory = process_read_memory(child->pid);
	}
}

static int on_request(void *owner, void *request)
{
	struct supervised *session = &((struct child *)owner)->session;

	if (channel_unsent_bytes(session->caller.worker) > UNREAD_MAX_BYTES)
		return -ENOBUFS;

	enum entry_state state = session->entry.state;
	int result = requests_answer(session, request);
	if (session->entry.state != state)
		event_active(((struct child *)owner)->workers->backlog_turn, 0, 0);
	return result;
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

/* Sessions and monitored processes have their own limits, from when they are known as such. */
static bool has_room(const struct workers *workers, uid_t user)
{
	const unsigned *limits = workers->requests->admission.config->limits;
	unsigned all = 0, own = 0;

	for (const GList *link = workers->children.head; link; link = link->next) {
		const struct child *child = link->data;

		if (child->session.entry.state != UNDECLARED && !child->kill_ns)
			continue;
		all++;
		own += child->session.caller.uid == user;
	}
	return own < limits[LIMIT_SESSIONS_PER_USER] && (!user || all < limits[LIMIT_SESSIONS]);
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
		.session.entry.worker = pid,
		.workers = workers,
		.pid = pid,
		.folder = g_strdup(folder),
		.folder_lock = session_folder_lock(folder),
		.client_fd = client_fd,
	};
	child->session.caller.worker = channel_create(workers->loop, fd, &handlers, child);
	channel_set_limits(child->session.caller.worker,
			   (struct channel_limits){ TURN_BYTES, REQUEST_MAX_BYTES });
	if (!evtimer_pending(workers->check, NULL))
		evtimer_add(workers->check, &(struct timeval){ .tv_usec = CHECK_US });
	g_queue_push_tail(&workers->children, child);
	log_admission(caller);
	if (is_service)
		requests_send_devices(workers->requests, &child->session.caller);
	requests_add_session(workers->requests, &child->session);
	return true;
}

static void turn_away(struct workers *workers, const struct arrival *arrival, const char *why)
{
	caller_log(&arrival->caller, "refused a connection: %s", why);
	workers->requests->service_counts.refused_connections++;
	workers_refuse(arrival->client_fd, why);
}

static void serve_backlog(int fd, short events, void *data)
{
	struct workers *workers = data;
	g_autoptr(GHashTable) full_users = g_hash_table_new(NULL, NULL);
	(void)fd, (void)events;

	for (GList *link = workers->backlog.head, *next; link; link = next) {
		struct arrival *arrival = link->data;
		void *user = GUINT_TO_POINTER(arrival->caller.uid);
		g_autoptr(GError) error = NULL;

		next = link->next;
		if (g_hash_table_contains(full_users, user) ||
		    !has_room(workers, arrival->caller.uid)) {
			g_hash_table_add(full_users, user);
			continue;
		}
		if (!start_worker(workers, &arrival->caller, arrival->client_fd, &error))
			turn_away(workers, arrival, error->message);
		g_queue_delete_link(&workers->backlog, link);
		g_free(arrival);
	}
}

void workers_add(struct workers *workers, int client_fd)
{
	g_autoptr(GError) error = NULL;
	struct credentials who;
	bool is_known = credentials_of_peer(&who, client_fd, &error);
	const struct arrival arrival = { { .id = ++workers->last_id,
					   .uid = who.uid,
					   .pid = who.pid,
					   .rights = config_rights(
						   workers->requests->admission.config, &who) },
					 client_fd };
	unsigned waiting = 0;

	credentials_finish(&who);
	for (const GList *link = workers->backlog.head; link; link = link->next)
		waiting += ((const struct arrival *)link->data)->caller.uid == who.uid;
	if (!is_known || waiting >= BACKLOG_MAX_PER_USER) {
		turn_away(workers, &arrival,
			  error ? error->message
				: "too many of this user's connections are waiting");
		return;
	}
	g_queue_push_tail(&workers->backlog, g_memdup2(&arrival, sizeof(arrival)));
	serve_backlog(-1, 0, workers);
}

static void on_check(int fd, short events, void *data)
{
	struct workers *workers = data;
	const char *why;
	(void)fd, (void)events;

	workers->check_count++;
	for (GList *link = workers->children.head; link; link = link->next)
		check_child(link->data);

	const struct entry *excess = admission_find_excess(&workers->requests->admission, &why);
	for (GList *link = workers->children.head; excess && link; link = link->next)
		if (&((struct child *)link->data)->session.entry == excess)
			dismiss(link->data, why);
	admission_advance(&workers->requests->admission);
	if (!workers->children.length)
		evtimer_del(workers->check);
}

void workers_init(struct workers *workers, struct event_base *loop, struct requests *requests,
		  const char *folder)
{
	*workers = (struct workers){ loop, requests, folder,
				     .check = event_new(loop, -1, EV_PERSIST, on_check, workers),
				     .backlog_turn = evtimer_new(loop, serve_backlog, workers) };
}

void workers_finish(struct workers *workers)
{
	event_free(workers->check);
	event_free(workers->backlog_turn);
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
	if (child->folder_lock >= 0)
		close(child->folder_lock);
	channel_destroy(caller->worker);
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
	admission_advance(&workers->requests->admission);
	serve_backlog(-1, 0, workers);
}
