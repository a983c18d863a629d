#include "agent/link.h"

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

#include "agent/monitoring/monitoring.h"
#include "agent/monitoring/service.h"
#include "agent/monitoring/voice.h"
#include "agent/rank.h"
#include "agent/transport.h"
#include "proto/handout.h"
#include "proto/protocol.h"
#include "proto/session_memory.h"
#include "proto/support/clock.h"

#define CALL_TIMEOUT_NS (30 * NS_PER_SECOND)
#define NOTE_MAX_BYTES 1024

enum link_state {
	LINK_UNTRIED,
	LINK_UP,
	LINK_DOWN,
};

/* Held from a request to its reply. Taken after every other lock in the agent. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum link_state state;
static atomic_bool is_for_monitoring;
/* Set once, by a session's first welcome. */
static struct session_memory *memory;
static uint32_t token;
static struct goodbyes *_Atomic goodbyes;

bool link_is_up(void)
{
	return state == LINK_UP;
}

bool link_is_for_monitoring(void)
{
	return is_for_monitoring;
}

static bool go_down(void)
{
	state = LINK_DOWN;
	if (is_for_monitoring) {
		service_close();
		voice_warn("Dispatches are no longer counted: %s.", service_failure());
	} else {
		transport_close();
	}
	return false;
}

static bool send_locked(const Acu__AgentMessage *message, int64_t deadline)
{
	return link_is_up() &&
	       ((is_for_monitoring ? service_send : transport_send)(&message->base, deadline) ||
		go_down());
}

static Acu__WorkerReply *receive_locked(int64_t deadline)
{
	Acu__WorkerReply *reply = (is_for_monitoring ? service_receive : transport_receive)(
		&acu__worker_reply__descriptor, deadline);

	if (!reply)
		go_down();
	return reply;
}

/* In monitoring only the sender's thread waits, so a long job can outlast any stall of acud. */
static int64_t deadline_in(int64_t timeout)
{
	return is_for_monitoring ? INT64_MAX : clock_now_ns() + timeout;
}

bool link_send(const Acu__AgentMessage *message)
{
	pthread_mutex_lock(&lock);
	bool sent = send_locked(message, deadline_in(CALL_TIMEOUT_NS));
	pthread_mutex_unlock(&lock);
	return sent;
}

Acu__WorkerReply *link_call(const Acu__AgentMessage *message)
{
	int64_t timeout = CALL_TIMEOUT_NS;
	Acu__WorkerReply *reply = NULL;

	if (message->kind_case == ACU__AGENT_MESSAGE__KIND_LEASE_DEVICE)
		timeout += LEASE_WAIT_SECONDS * NS_PER_SECOND;
	pthread_mutex_lock(&lock);
	if (send_locked(message, deadline_in(CALL_TIMEOUT_NS)))
		reply = receive_locked(deadline_in(timeout));
	pthread_mutex_unlock(&lock);
	return reply;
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

/* Sending would write into the parent's connection, and closing nanomsg's would hang. */
static void disown_in_child(void)
{
	state = LINK_DOWN;
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	goodbyes = NULL;
	service_close();
}

static bool is_left_out(void)
{
	const char *only = getenv(ONLY_PID_VARIABLE);

	return only && strtol(only, NULL, 10) != getpid();
}

static void choose_mode(void)
{
	is_for_monitoring = monitoring_is_wanted();
	pthread_atfork(NULL, NULL, disown_in_child);
}

static bool share_memory(const Acu__Welcome *welcome)
{
	int fd = handout_fetch(welcome->counts_path);

	if (fd < 0)
		return false;

	void *mapped = mmap(NULL, sizeof(*memory), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (mapped == MAP_FAILED)
		return false;
	memory = mapped;
	token = welcome->token;
	goodbyes = session_memory_goodbyes(memory, token);
	return true;
}

static Acu__WorkerReply *greet_session(const Acu__AgentMessage *hello)
{
	const char *path = secure_getenv(AGENT_SOCKET_VARIABLE);

	pthread_mutex_lock(&lock);
	if (state == LINK_UNTRIED)
		state = path && !is_left_out() && transport_connect(path) ? LINK_UP : LINK_DOWN;
	pthread_mutex_unlock(&lock);

	Acu__WorkerReply *reply = link_call(hello);
	if (!reply || reply->kind_case != ACU__WORKER_REPLY__KIND_WELCOME)
		return reply;
	pthread_mutex_lock(&lock);
	int error = memory || share_memory(reply->welcome) ? 0 : errno;
	pthread_mutex_unlock(&lock);
	if (!error)
		return reply;
	link_note("A process is not profiled, as it cannot set up the filters: %s.",
		  strerror(error));
	message_free(reply);
	return NULL;
}

static Acu__WorkerReply *greet_service(const Acu__AgentMessage *hello)
{
	int64_t deadline = clock_now_ns() + SERVICE_WAIT_SECONDS * NS_PER_SECOND;
	const struct timespec until = clock_timespec(deadline);
	const char *runtime = hello->hello->runtime;
	Acu__WorkerReply *reply = NULL;

	/* The sender of another runtime's events may be waiting for a stalled acud. */
	if (pthread_mutex_clocklock(&lock, CLOCK_MONOTONIC, &until)) {
		voice_warn("Dispatches through %s are not counted: acud does not answer.", runtime);
		return NULL;
	}
	if (state == LINK_UNTRIED)
		state = service_connect(deadline) ? LINK_UP : LINK_DOWN;
	if (send_locked(hello, deadline))
		reply = receive_locked(deadline);
	pthread_mutex_unlock(&lock);
	if (reply && reply->kind_case == ACU__WORKER_REPLY__KIND_REFUSAL)
		voice_warn("Dispatches through %s are not counted: %s.", runtime, reply->refusal);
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

	Acu__WorkerReply *reply = (is_for_monitoring ? greet_service : greet_session)(
		AGENT_MESSAGE(HELLO, hello, &hello));
	Acu__Welcome *welcome = NULL;
	if (reply && reply->kind_case == ACU__WORKER_REPLY__KIND_WELCOME &&
	    reply->welcome->settings && reply->welcome->settings->filter)
		welcome = message_copy(&reply->welcome->base);
	message_free(reply);
	if (welcome && *complaint && !is_for_monitoring)
		link_note("A process has no rank: %s.", complaint);
	return welcome;
}

void link_note(const char *format, ...)
{
	Acu__Note note = ACU__NOTE__INIT;
	char text[NOTE_MAX_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	note.text = text;
	if (is_for_monitoring)
		voice_warn("%s", text);
	else
		link_call_acknowledged(AGENT_MESSAGE(NOTE, note, &note), NULL);
}

void link_expect_more(enum link_sender sender)
{
	struct goodbyes *own = goodbyes;

	if (own && own->by_sender[sender])
		own->by_sender[sender] = 0;
}

void link_say_goodbye(enum link_sender sender)
{
	struct goodbyes *own = goodbyes;

	if (own && link_is_up())
		own->by_sender[sender] = token;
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
