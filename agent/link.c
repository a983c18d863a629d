#include "agent/link.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/rank.h"
#include "agent/transport.h"
#include "proto/protocol.h"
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

bool link_is_up(void)
{
	return state == LINK_UP;
}

static bool go_down(void)
{
	state = LINK_DOWN;
	transport_close();
	return false;
}

static bool send_locked(const Acu__AgentMessage *message)
{
	return link_is_up() &&
	       (transport_send(&message->base, clock_now_ns() + CALL_TIMEOUT_NS) || go_down());
}

bool link_send(const Acu__AgentMessage *message)
{
	pthread_mutex_lock(&lock);
	bool sent = send_locked(message);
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
	if (send_locked(message)) {
		reply = transport_receive(&acu__worker_reply__descriptor, clock_now_ns() + timeout);
		if (!reply)
			go_down();
	}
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

/* Sending would write into the parent's connection, and closing would hang. */
static void disown_in_child(void)
{
	state = LINK_DOWN;
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static bool is_left_out(void)
{
	const char *only = getenv(ONLY_PID_VARIABLE);

	return only && strtol(only, NULL, 10) != getpid();
}

const Acu__Welcome *link_greet(const char *runtime)
{
	const char *path = secure_getenv(AGENT_SOCKET_VARIABLE);
	Acu__Hello hello = ACU__HELLO__INIT;
	char host[HOST_NAME_MAX + 1] = "", complaint[RANK_COMPLAINT_BYTES];
	Acu__Rank rank;

	pthread_mutex_lock(&lock);
	if (state == LINK_UNTRIED) {
		pthread_atfork(NULL, NULL, disown_in_child);
		state = path && !is_left_out() && transport_connect(path) ? LINK_UP : LINK_DOWN;
	}
	pthread_mutex_unlock(&lock);

	hello.protocol = PROTOCOL_VERSION;
	hello.runtime = (char *)runtime;
	hello.process_name = program_invocation_short_name;
	hello.rank = rank_find(&rank, complaint) ? &rank : NULL;
	gethostname(host, sizeof(host));
	hello.host = host;

	Acu__WorkerReply *reply = link_call(AGENT_MESSAGE(HELLO, hello, &hello));
	Acu__Welcome *welcome = NULL;
	if (reply && reply->kind_case == ACU__WORKER_REPLY__KIND_WELCOME &&
	    reply->welcome->settings && reply->welcome->settings->filter)
		welcome = message_copy(&reply->welcome->base);
	message_free(reply);
	if (welcome && *complaint)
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
	link_call_acknowledged(AGENT_MESSAGE(NOTE, note, &note), NULL);
}
