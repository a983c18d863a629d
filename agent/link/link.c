#include "agent/link/link.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/base/lock.h"
#include "agent/base/private_thread.h"
#include "agent/base/stderr_log.h"
#include "agent/base/vector.h"
#include "agent/link/handshake.h"
#include "agent/link/own_tools.h"
#include "agent/link/reconnection.h"
#include "agent/link/transport.h"
#include "proto/fd_passing.h"
#include "proto/protocol.h"
#include "proto/service_socket.h"
#include "proto/session_memory.h"
#include "proto/support/clock.h"
#include "proto/support/job.h"
#include "proto/support/rank.h"

#define NOTE_MAX_BYTES 1024
/* A message that ends one worker after another is at fault itself. */
#define RESENDS_MAX 4
#define KEEPER_MAX_BYTES 256

_Static_assert(LINK_SENDERS <= SESSION_MEMORY_SENDERS, "each sender needs a flag");

enum link_state {
	/* The environment says whether there is a session. */
	LINK_UNTRIED,
	LINK_UP,
	LINK_DOWN,
	/* Between sessions. */
	LINK_CLOSED,
};

static struct {
	/* Held from a request to its reply. */
	pthread_mutex_t lock;
	/* It owns every descriptor of the link, and runs the functions named *_job. */
	struct private_thread thread;
	pthread_once_t once;
	bool is_forked_child;
	/* Where the last session's memory was, and the next one's goes. */
	void *vacated;
} process = { PTHREAD_MUTEX_INITIALIZER, .once = PTHREAD_ONCE_INIT };

static struct link_session {
	_Atomic enum link_state state;
	atomic_bool is_for_dispatch_counts;
	/* The connection that keeps the worker for dispatch counts alive. */
	int service;
	struct reconnection reconnection;
	/* Those that hold the welcomes. */
	VECTOR(Acu__WorkerReply *) replies;
	/* Mapped after the first welcome. */
	struct session_memory *memory;
	struct launch_buffer *launch_buffer;
	struct live_flags *_Atomic live_flags;
	unsigned slot;
	struct process_flags *_Atomic flags;
	/* As of the last ack, and of the last that granted a lease. */
	atomic_bool must_yield;
	char counter_keeper[KEEPER_MAX_BYTES];
} session = { .service = -1 };

bool link_is_up(void)
{
	return session.state == LINK_UP;
}

bool link_is_for_dispatch_counts(void)
{
	return session.is_for_dispatch_counts;
}

struct exchange {
	const Acu__AgentMessage *message;
	bool wants_reply;
	int64_t deadline;
	bool is_done;
	Acu__WorkerReply *reply;
	/* For a greeting: why the memory that its welcome names could not be mapped. */
	int sharing_error;
};

static void close_job(void *unused)
{
	(void)unused;
	transport_close();
	if (session.service >= 0)
		close(session.service);
	session.service = -1;
}

static void exchange_job(void *data)
{
	struct exchange *exchange = data;

	exchange->is_done = transport_send(&exchange->message->base, exchange->deadline);
	if (exchange->is_done && exchange->wants_reply) {
		exchange->reply =
			transport_receive(&acu__worker_reply__descriptor, exchange->deadline);
		exchange->is_done = exchange->reply != NULL;
	}
	if (exchange->is_done)
		return;
	if (session.flags)
		session.flags->is_link_broken = true;
	close_job(NULL);
}

/* These come from the thread that sends events, for which the program never waits long. */
static bool may_resend(const Acu__AgentMessage *message)
{
	return session.is_for_dispatch_counts &&
	       (message->kind_case == ACU__AGENT_MESSAGE__KIND_DEVICE ||
		message->kind_case == ACU__AGENT_MESSAGE__KIND_TRACE ||
		message->kind_case == ACU__AGENT_MESSAGE__KIND_TRACE_END);
}

static void exchange_locked(struct exchange *exchange)
{
	if (!link_is_up())
		return;
	private_thread_run(&process.thread, exchange_job, exchange);
	for (int i = 0; !exchange->is_done && may_resend(exchange->message) && i < RESENDS_MAX;
	     i++) {
		session.service = reconnection_run(&session.reconnection, &process.thread);
		if (session.service < 0)
			break;
		private_thread_run(&process.thread, exchange_job, exchange);
	}
	if (session.is_for_dispatch_counts)
		reconnection_remember(&session.reconnection, exchange->message, exchange->reply);
	if (exchange->is_done)
		return;
	session.state = LINK_DOWN;
	if (session.is_for_dispatch_counts)
		stderr_log("WARNING", "Dispatches are no longer counted: %s.", transport_failure());
}

/* A worker that is alive is waited for, however long it takes: giving up would lose launches. */
static struct exchange exchange_patiently(const Acu__AgentMessage *message, bool wants_reply)
{
	struct exchange exchange = { message, wants_reply, .deadline = TRANSPORT_NO_DEADLINE };

	lock_take(&process.lock, LOCK_LINK);
	exchange_locked(&exchange);
	lock_release(&process.lock, LOCK_LINK);
	return exchange;
}

bool link_send(const Acu__AgentMessage *message)
{
	return exchange_patiently(message, false).is_done;
}

Acu__WorkerReply *link_call(const Acu__AgentMessage *message)
{
	return exchange_patiently(message, true).reply;
}

bool link_call_acknowledged(const Acu__AgentMessage *message, bool *lease_wanted)
{
	Acu__WorkerReply *reply = link_call(message);
	bool acknowledged = reply && reply->kind_case == ACU__WORKER_REPLY__KIND_ACK;

	if (lease_wanted)
		*lease_wanted = !acknowledged || reply->ack->lease_wanted;
	session.must_yield = acknowledged && reply->ack->must_yield;
	if (acknowledged && message->kind_case == ACU__AGENT_MESSAGE__KIND_LEASE_DEVICE)
		snprintf(session.counter_keeper, KEEPER_MAX_BYTES, "%s",
			 reply->ack->counter_keeper);
	message_free(reply);
	return acknowledged;
}

bool link_must_yield(void)
{
	return session.must_yield;
}

const char *link_counter_keeper(void)
{
	return *session.counter_keeper ? session.counter_keeper : NULL;
}

/* The child has neither the link's thread nor its descriptors. */
static void disown_in_child(void)
{
	session.state = LINK_DOWN;
	process.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	session.flags = NULL;
	process.is_forked_child = true;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, disown_in_child);
}

static bool is_left_out(void)
{
	const char *only = getenv(ONLY_PID_VARIABLE);

	return only && strtol(only, NULL, 10) != getpid();
}

bool link_wants_dispatch_counts(void)
{
	static const char *const refusals[] = { "", "0", "no", "off", "false" };
	const char *value = secure_getenv(MONITOR_VARIABLE);

	for (size_t i = 0; value && i < COUNT_OF(refusals); i++)
		if (!strcasecmp(value, refusals[i]))
			return false;
	return value && !secure_getenv(AGENT_SOCKET_VARIABLE);
}

bool link_has_session(void)
{
	return session.state == LINK_UNTRIED
		       ? secure_getenv(AGENT_SOCKET_VARIABLE) || link_wants_dispatch_counts()
		       : session.state != LINK_CLOSED;
}

bool link_is_disowned(void)
{
	return process.is_forked_child;
}

struct connection {
	const char *path;
	int64_t deadline;
	int error;
	char complaint[HANDSHAKE_COMPLAINT_BYTES];
};

static void connect_job(void *data)
{
	struct connection *connection = data;

	if (session.is_for_dispatch_counts) {
		session.service = handshake_with_service(connection->path, connection->deadline,
							 connection->complaint);
		connection->error = session.service < 0 ? -ECONNREFUSED : 0;
	} else {
		connection->error = handshake_with_worker(connection->path);
	}
}

static int connect_locked(const char *path, int64_t deadline)
{
	struct connection connection = { path, deadline, -EAGAIN, "a thread cannot be started." };

	/* The program may change its environment, and its folder. */
	if (path && session.is_for_dispatch_counts)
		session.reconnection.path = *path == '/' ? strdup(path) : realpath(path, NULL);
	if (path) {
		transport_load();
		private_thread_run(&process.thread, connect_job, &connection);
	}
	session.state = connection.error ? LINK_DOWN : LINK_UP;
	if (connection.error && session.is_for_dispatch_counts)
		stderr_log("WARNING", "Dispatches are not counted: %s",
			   path ? connection.complaint : SOCKET_VARIABLE " asks for no service.");
	return connection.error;
}

int link_open(const char *path)
{
	pthread_once(&process.once, watch_forks);
	lock_take(&process.lock, LOCK_LINK);
	int error = connect_locked(path, TRANSPORT_NO_DEADLINE);
	lock_release(&process.lock, LOCK_LINK);
	if (error)
		link_close();
	return error;
}

void link_follow_environment(void)
{
	session.state = LINK_UNTRIED;
}

void link_stop_reconnecting(void)
{
	session.reconnection.is_called_off = true;
}

void link_close(void)
{
	Acu__Empty empty = ACU__EMPTY__INIT;

	/* nanomsg drops what it has not sent, so an answer must show that the worker has it all. */
	if (session.memory)
		link_call_acknowledged(AGENT_MESSAGE(LEASE_CHECK, lease_check, &empty), NULL);
	lock_take(&process.lock, LOCK_LINK);
	if (link_is_up())
		private_thread_run(&process.thread, close_job, NULL);
	private_thread_stop(&process.thread);
	/* A thread may just have read the flags' address, so it must stay writable. */
	if (session.memory &&
	    mmap(session.memory, sizeof(*session.memory), PROT_READ | PROT_WRITE,
		 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED)
		process.vacated = session.memory;
	while (session.replies.count)
		message_free(session.replies.items[--session.replies.count]);
	free(session.replies.items);
	reconnection_finish(&session.reconnection);
	session = (struct link_session){ LINK_CLOSED, .service = -1 };
	lock_release(&process.lock, LOCK_LINK);
}

static void share_memory_job(void *data)
{
	struct exchange *greeting = data;
	const Acu__Welcome *welcome = greeting->reply->welcome;
	int fd = fd_passing_fetch(welcome->counts_path);
	void *mapped =
		fd < 0 ? MAP_FAILED
		       : mmap(process.vacated, sizeof(*session.memory), PROT_READ | PROT_WRITE,
			      MAP_SHARED | (process.vacated ? MAP_FIXED : 0), fd, 0);

	process.vacated = NULL;
	if (mapped == MAP_FAILED) {
		greeting->sharing_error = errno;
	} else {
		session.memory = mapped;
		session.slot = welcome->slot % SESSION_MEMORY_PROCESSES;
		session.flags =
			session_memory_flags(mapped, welcome->settings->filter) + session.slot;
		if (welcome->has_launch_buffer) {
			session.launch_buffer = &session.memory->launch_buffers[session.slot];
			session.live_flags = &session.memory->live;
		}
	}
	if (fd >= 0)
		close(fd);
}

/* Keeps the reply until the link is closed, if it is a welcome that can be used. */
static const Acu__Welcome *keep_welcome_locked(struct exchange *greeting)
{
	Acu__WorkerReply *reply = greeting->reply;

	if (!reply || reply->kind_case != ACU__WORKER_REPLY__KIND_WELCOME ||
	    !reply->welcome->settings || !reply->welcome->settings->filter)
		return NULL;
	if (!session.memory && !session.is_for_dispatch_counts)
		private_thread_run(&process.thread, share_memory_job, greeting);
	return !greeting->sharing_error && vector_push(&session.replies, reply) ? reply->welcome
										: NULL;
}

static const Acu__Welcome *greet(Acu__Hello *hello)
{
	int64_t deadline = session.is_for_dispatch_counts
				   ? clock_now_ns() + SERVICE_WAIT_SECONDS * NS_PER_SECOND
				   : TRANSPORT_NO_DEADLINE;
	const struct timespec until = clock_timespec(deadline);
	struct exchange exchange = { AGENT_MESSAGE(HELLO, hello, hello), true,
				     .deadline = deadline };

	/* The sender of another runtime's events may be waiting for an acud that hangs. */
	if (pthread_mutex_clocklock(&process.lock, CLOCK_MONOTONIC, &until)) {
		link_note("Dispatches through %s are not counted: " TRANSPORT_SILENT ".",
			  hello->runtime);
		return NULL;
	}
	if (session.state == LINK_UNTRIED && session.is_for_dispatch_counts)
		connect_locked(service_socket_path(), deadline);
	else if (session.state == LINK_UNTRIED && !is_left_out())
		connect_locked(secure_getenv(AGENT_SOCKET_VARIABLE), deadline);
	exchange_locked(&exchange);

	Acu__WorkerReply *reply = exchange.reply;
	const Acu__Welcome *welcome = keep_welcome_locked(&exchange);
	pthread_mutex_unlock(&process.lock);
	if (exchange.sharing_error)
		link_note_unprofiled("it cannot share memory with acud: %s",
				     strerror(exchange.sharing_error));
	if (session.is_for_dispatch_counts && reply &&
	    reply->kind_case == ACU__WORKER_REPLY__KIND_REFUSAL)
		link_note("Dispatches through %s are not counted: %s.", hello->runtime,
			  reply->refusal);
	if (welcome)
		own_tools_prefer(reply->welcome);
	else
		message_free(reply);
	return welcome;
}

const Acu__Welcome *link_greet(const char *runtime)
{
	Acu__Hello hello = ACU__HELLO__INIT;
	char host[HOST_NAME_MAX + 1] = "", complaint[RANK_COMPLAINT_BYTES];
	Acu__Rank rank;
	struct job job;

	pthread_once(&process.once, watch_forks);
	if (session.state == LINK_UNTRIED)
		session.is_for_dispatch_counts = link_wants_dispatch_counts();
	hello.protocol = PROTOCOL_VERSION;
	hello.runtime = (char *)runtime;
	hello.process_name = program_invocation_short_name;
	hello.rank = rank_find(&rank, complaint) ? &rank : NULL;
	hello.job = job_find(&job, environ);
	gethostname(host, sizeof(host));
	hello.host = host;
	hello.pid = getpid();

	const Acu__Welcome *welcome = greet(&hello);
	if (welcome && *complaint && !session.is_for_dispatch_counts)
		link_note("A process has no rank: %s.", complaint);
	return welcome;
}

void link_tell(enum note_kind kind, const char *format, ...)
{
	Acu__Note note = ACU__NOTE__INIT;
	char text[NOTE_MAX_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	note.text = text;
	note.partial = kind == NOTE_LOSS;
	note.is_routine = kind == NOTE_ROUTINE;
	if (kind == NOTE_UNPROFILED)
		link_send(AGENT_MESSAGE(WHY_UNPROFILED, why_unprofiled, text));
	else if (kind == NOTE_WARM_CACHES)
		link_send(AGENT_MESSAGE(WHY_WARM_CACHES, why_warm_caches, text));
	else if (session.is_for_dispatch_counts)
		stderr_log("WARNING", "%s", text);
	else
		link_call_acknowledged(AGENT_MESSAGE(NOTE, note, &note), NULL);
}

void link_expect_more(enum link_sender sender)
{
	struct process_flags *own = session.flags;

	if (own && !own->expects_more[sender])
		own->expects_more[sender] = true;
}

void link_expect_no_more(enum link_sender sender)
{
	struct process_flags *own = session.flags;

	if (own && link_is_up())
		own->expects_more[sender] = false;
}

void link_abandon_program(const char *why)
{
	if (!link_call_acknowledged(AGENT_MESSAGE(FATAL_ERROR, fatal_error, (char *)why), NULL))
		dprintf(STDERR_FILENO, "==ERROR== Process %d was stopped: %s.\n", getpid(), why);
	kill(getpid(), SIGKILL);
	/* The first process of a pid namespace cannot kill itself. */
	_exit(128 + SIGKILL);
}

struct launch_buffer *link_launch_buffer(void)
{
	return session.launch_buffer;
}

struct live_flags *link_live_flags(void)
{
	return session.live_flags;
}

unsigned link_slot(void)
{
	return session.slot;
}

struct filter_counts *link_filter_counts(void)
{
	return &session.memory->counts;
}
