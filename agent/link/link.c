#include "agent/link/link.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/base/private_thread.h"
#include "agent/base/stderr_log.h"
#include "agent/link/handshake.h"
#include "agent/link/service.h"
#include "agent/link/transport.h"
#include "proto/fd_passing.h"
#include "proto/protocol.h"
#include "proto/service_socket.h"
#include "proto/session_memory.h"
#include "proto/support/clock.h"
#include "proto/support/rank.h"

#define NOTE_MAX_BYTES 1024

_Static_assert(LINK_SENDERS <= SESSION_MEMORY_SENDERS, "each sender needs a flag");

enum link_state {
	LINK_UNTRIED,
	LINK_UP,
	LINK_DOWN,
};

/* Held from a request to its reply. Taken after every other lock in the agent. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* It owns every descriptor of the link, and runs the functions named *_job. */
static struct private_thread thread;
static _Atomic enum link_state state;
static atomic_bool is_for_dispatch_counts;
/* The connection that a monitored process's worker lives by. */
static int service = -1;
/* Set once, by a session's first welcome. */
static struct session_memory *memory;
static struct process_flags *_Atomic flags;

bool link_is_up(void)
{
	return state == LINK_UP;
}

bool link_is_for_dispatch_counts(void)
{
	return is_for_dispatch_counts;
}

struct exchange {
	const Acu__AgentMessage *message;
	bool wants_reply;
	int64_t deadline;
	bool is_done;
	Acu__WorkerReply *reply;
};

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
	if (flags)
		flags->is_link_broken = true;
	transport_close();
	if (service >= 0)
		close(service);
}

static void exchange_locked(struct exchange *exchange)
{
	if (!link_is_up())
		return;
	private_thread_run(&thread, exchange_job, exchange);
	if (exchange->is_done)
		return;
	state = LINK_DOWN;
	if (is_for_dispatch_counts)
		stderr_log_warn("Dispatches are no longer counted: %s.", transport_failure());
}

/* A worker that is alive is waited for, however long it takes: giving up would lose launches. */
static struct exchange exchange_patiently(const Acu__AgentMessage *message, bool wants_reply)
{
	struct exchange exchange = { message, wants_reply, .deadline = TRANSPORT_NO_DEADLINE };

	pthread_mutex_lock(&lock);
	exchange_locked(&exchange);
	pthread_mutex_unlock(&lock);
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
	message_free(reply);
	return acknowledged;
}

/* The child has neither the link's thread nor its descriptors. */
static void disown_in_child(void)
{
	state = LINK_DOWN;
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	flags = NULL;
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

static void choose_mode(void)
{
	is_for_dispatch_counts = link_wants_dispatch_counts();
	pthread_atfork(NULL, NULL, disown_in_child);
}

struct connecting {
	const char *path;
	int64_t deadline;
	bool is_done;
	char complaint[SERVICE_COMPLAINT_BYTES];
};

static void connect_to_session_job(void *data)
{
	struct connecting *connecting = data;
	int handshake = service_socket_connect(connecting->path, 0);

	if (handshake < 0)
		return;
	connecting->is_done = transport_connect(connecting->path, handshake, connecting->deadline);
	if (!connecting->is_done) {
		transport_close();
		handshake_send(handshake, &AGENT_MESSAGE(WHY_UNPROFILED, why_unprofiled,
							 (char *)transport_failure())
						   ->base);
	}
	close(handshake);
}

static void connect_to_service_job(void *data)
{
	struct connecting *connecting = data;

	service = service_connect(connecting->path, connecting->deadline, connecting->complaint);
	connecting->is_done = service >= 0;
	if (!connecting->is_done)
		transport_close();
}

static void connect_locked(void (*job)(void *data), struct connecting *connecting)
{
	if (state != LINK_UNTRIED)
		return;
	transport_load();
	if (!private_thread_run(&thread, job, connecting))
		strcpy(connecting->complaint, "a thread cannot be started.");
	state = connecting->is_done ? LINK_UP : LINK_DOWN;
}

struct sharing {
	const Acu__Welcome *welcome;
	int error;
};

static void share_memory_job(void *data)
{
	struct sharing *sharing = data;
	int fd = fd_passing_fetch(sharing->welcome->counts_path);
	void *mapped =
		fd < 0 ? MAP_FAILED
		       : mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (mapped == MAP_FAILED) {
		sharing->error = errno;
	} else {
		memory = mapped;
		flags = &memory->processes[sharing->welcome->slot % SESSION_MEMORY_PROCESSES];
	}
	if (fd >= 0)
		close(fd);
}

static bool share_memory(const Acu__Welcome *welcome)
{
	struct sharing sharing = { .welcome = welcome };

	pthread_mutex_lock(&lock);
	if (!memory)
		private_thread_run(&thread, share_memory_job, &sharing);
	pthread_mutex_unlock(&lock);
	if (sharing.error)
		link_note_unprofiled("it cannot share memory with acud: %s",
				     strerror(sharing.error));
	return !sharing.error;
}

static Acu__WorkerReply *greet_session(const Acu__AgentMessage *hello)
{
	struct connecting connecting = { .path = secure_getenv(AGENT_SOCKET_VARIABLE),
					 .deadline = TRANSPORT_NO_DEADLINE };

	if (!connecting.path || is_left_out())
		return NULL;
	pthread_mutex_lock(&lock);
	connect_locked(connect_to_session_job, &connecting);
	pthread_mutex_unlock(&lock);

	Acu__WorkerReply *reply = link_call(hello);
	if (!reply || reply->kind_case != ACU__WORKER_REPLY__KIND_WELCOME ||
	    share_memory(reply->welcome))
		return reply;
	message_free(reply);
	return NULL;
}

static Acu__WorkerReply *greet_service(const Acu__AgentMessage *hello)
{
	int64_t deadline = clock_now_ns() + SERVICE_WAIT_SECONDS * NS_PER_SECOND;
	const struct timespec until = clock_timespec(deadline);
	const char *runtime = hello->hello->runtime;
	struct connecting connecting = { .path = service_socket_path(), .deadline = deadline };
	struct exchange exchange = { hello, .wants_reply = true, .deadline = deadline };

	if (!connecting.path) {
		if (atomic_exchange(&state, LINK_DOWN) == LINK_UNTRIED)
			stderr_log_warn("Dispatches are not counted: " SOCKET_VARIABLE
					" asks for no service.");
		return NULL;
	}
	/* The sender of another runtime's events may be waiting for a stalled acud. */
	if (pthread_mutex_clocklock(&lock, CLOCK_MONOTONIC, &until)) {
		stderr_log_warn("Dispatches through %s are not counted: acud does not answer.",
				runtime);
		return NULL;
	}
	connect_locked(connect_to_service_job, &connecting);
	exchange_locked(&exchange);
	pthread_mutex_unlock(&lock);

	Acu__WorkerReply *reply = exchange.reply;
	if (*connecting.complaint)
		stderr_log_warn("Dispatches are not counted: %s", connecting.complaint);
	if (reply && reply->kind_case == ACU__WORKER_REPLY__KIND_REFUSAL)
		stderr_log_warn("Dispatches through %s are not counted: %s.", runtime,
				reply->refusal);
	return reply;
}

const Acu__Welcome *link_greet(const char *runtime)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	Acu__Hello hello = ACU__HELLO__INIT;
	char host[HOST_NAME_MAX + 1] = "", complaint[RANK_COMPLAINT_BYTES];
	Acu__Rank rank;

	pthread_once(&once, choose_mode);
	hello.protocol = PROTOCOL_VERSION;
	hello.runtime = (char *)runtime;
	hello.process_name = program_invocation_short_name;
	hello.rank = rank_find(&rank, complaint) ? &rank : NULL;
	gethostname(host, sizeof(host));
	hello.host = host;

	Acu__WorkerReply *reply = (is_for_dispatch_counts ? greet_service : greet_session)(
		AGENT_MESSAGE(HELLO, hello, &hello));
	Acu__Welcome *welcome = NULL;
	if (reply && reply->kind_case == ACU__WORKER_REPLY__KIND_WELCOME &&
	    reply->welcome->settings && reply->welcome->settings->filter)
		welcome = message_copy(&reply->welcome->base);
	message_free(reply);
	if (welcome && *complaint && !is_for_dispatch_counts)
		link_note("A process has no rank: %s.", complaint);
	return welcome;
}

__attribute__((format(printf, 2, 0))) static void send_note(Acu__Note note, const char *format,
							    va_list arguments)
{
	char text[NOTE_MAX_BYTES];

	vsnprintf(text, sizeof(text), format, arguments);
	note.text = text;
	if (is_for_dispatch_counts)
		stderr_log_warn("%s", text);
	else
		link_call_acknowledged(AGENT_MESSAGE(NOTE, note, &note), NULL);
}

void link_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	send_note((Acu__Note)ACU__NOTE__INIT, format, arguments);
	va_end(arguments);
}

void link_note_loss(const char *format, ...)
{
	Acu__Note note = ACU__NOTE__INIT;
	va_list arguments;

	note.partial = true;
	va_start(arguments, format);
	send_note(note, format, arguments);
	va_end(arguments);
}

void link_note_warm_caches(const char *why)
{
	link_send(AGENT_MESSAGE(WHY_WARM_CACHES, why_warm_caches, (char *)why));
}

void link_note_unprofiled(const char *format, ...)
{
	char why[NOTE_MAX_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(why, sizeof(why), format, arguments);
	va_end(arguments);
	link_send(AGENT_MESSAGE(WHY_UNPROFILED, why_unprofiled, why));
}

void link_expect_more(enum link_sender sender)
{
	struct process_flags *own = flags;

	if (own && !own->expects_more[sender])
		own->expects_more[sender] = true;
}

void link_expect_no_more(enum link_sender sender)
{
	struct process_flags *own = flags;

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

struct filter_counts *link_filter_counts(void)
{
	return &memory->counts;
}
