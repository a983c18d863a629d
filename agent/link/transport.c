#include "agent/link/transport.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <nanomsg/nn.h>
#include <nanomsg/pair.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/library.h"

#define URL_PREFIX "ipc://"
/* nanomsg's first socket aborts or spins with fewer than four; the connection needs more. */
#define DESCRIPTORS_NEEDED 8
/* A dead peer shows only in the socket's statistics, so waits are cut into slices. */
#define WAIT_SLICE_MS 100

#define NANOMSG_FUNCTIONS(X)       \
	X(nn_socket, REQUIRED)     \
	X(nn_setsockopt, REQUIRED) \
	X(nn_connect, REQUIRED)    \
	X(nn_poll, REQUIRED)       \
	X(nn_allocmsg, REQUIRED)   \
	X(nn_freemsg, REQUIRED)    \
	X(nn_send, REQUIRED)       \
	X(nn_recv, REQUIRED)       \
	X(nn_close, REQUIRED)      \
	X(nn_errno, REQUIRED)      \
	X(nn_get_statistic, REQUIRED)

static struct {
	NANOMSG_FUNCTIONS(LIBRARY_MEMBER)
	bool is_loaded;
} nanomsg;

static struct {
	int pair;
	/*
	 * A copy of transport_connect()'s, until the first reply. nanomsg overlooks an end that
	 * comes along with the worker's greeting, and would then wait for ever.
	 */
	int handshake;
	/* What count_breaks() gave once the connection stood. */
	uint64_t earlier_breaks;
	const char *failure;
} session = { .pair = -1, .handshake = -1, .failure = "" };

static bool fail_as(const char *why)
{
	session.failure = why;
	return false;
}

/* A namespace has its own copy of libc, which hears nothing of what the program's does. */
static void settle_own_libc(void *library)
{
	char ***environment = dlsym(library, "environ");
	int (*set_option)(int, int) = dlsym(library, "mallopt");

	/* The program's setenv() may free that list. */
	if (environment)
		*environment = NULL;
	/* The end of a session's thread would leave its arena behind. */
	if (set_option)
		set_option(M_ARENA_MAX, 1);
}

/*
 * nanomsg has one thread for all its sockets, which can see only one table of descriptors. So a
 * program that uses it must not get our copy, unless the loader has no room for another namespace.
 */
void transport_load(void)
{
	if (nanomsg.is_loaded)
		return;

	void *library = dlmopen(LM_ID_NEWLM, NANOMSG_LIBRARY, RTLD_NOW | RTLD_LOCAL);

	if (library)
		settle_own_libc(library);
	if (!library && !dlopen(NANOMSG_LIBRARY, RTLD_LAZY | RTLD_NOLOAD))
		library = library_open(NANOMSG_LIBRARY);
	nanomsg.is_loaded = library && !LIBRARY_BIND(library, NANOMSG_FUNCTIONS, &nanomsg);
}

static bool has_spare_descriptors(int model)
{
	int fds[DESCRIPTORS_NEEDED];
	size_t opened = 0;

	while (opened < COUNT_OF(fds) && (fds[opened] = fcntl(model, F_DUPFD_CLOEXEC, 0)) >= 0)
		opened++;

	bool is_enough = opened == COUNT_OF(fds);
	while (opened)
		close(fds[--opened]);
	return is_enough;
}

static bool set_option(int option, int value)
{
	return !nanomsg.nn_setsockopt(session.pair, NN_SOL_SOCKET, option, &value, sizeof(value));
}

static bool open_socket(const char *path)
{
	char url[sizeof(URL_PREFIX) + sizeof(struct sockaddr_un)];

	if (strlen(path) >= sizeof((struct sockaddr_un){ 0 }.sun_path))
		return false;
	snprintf(url, sizeof(url), URL_PREFIX "%s", path);
	session.pair = nanomsg.nn_socket(AF_SP, NN_PAIR);
	return session.pair >= 0 && set_option(NN_SNDTIMEO, WAIT_SLICE_MS) &&
	       set_option(NN_RCVTIMEO, WAIT_SLICE_MS) &&
	       set_option(NN_RCVMAXSIZE, MESSAGE_MAX_BYTES) &&
	       set_option(NN_SNDBUF, 4 * COUNTER_CHUNK_BYTES) &&
	       nanomsg.nn_connect(session.pair, url) >= 0;
}

static uint64_t count_breaks(void)
{
	return nanomsg.nn_get_statistic(session.pair, NN_STAT_BROKEN_CONNECTIONS) +
	       nanomsg.nn_get_statistic(session.pair, NN_STAT_DROPPED_CONNECTIONS) +
	       nanomsg.nn_get_statistic(session.pair, NN_STAT_CONNECT_ERRORS);
}

static bool has_handshake_ended(void)
{
	return poll(&(struct pollfd){ .fd = session.handshake, .events = POLLRDHUP }, 1, 0) > 0;
}

static void close_handshake(void)
{
	if (session.handshake >= 0)
		close(session.handshake);
	session.handshake = -1;
}

bool transport_connect(const char *path, int handshake, int64_t deadline)
{
	if (!nanomsg.is_loaded)
		return fail_as(NANOMSG_LIBRARY " cannot be loaded");
	session.handshake = fcntl(handshake, F_DUPFD_CLOEXEC, 0);
	if (!has_spare_descriptors(session.handshake))
		return fail_as("the limit on open files is too low");
	if (!open_socket(path))
		return fail_as("nanomsg cannot make a socket");

	/* nanomsg starts anew whenever a busy worker has not greeted it within a second. */
	struct nn_pollfd ready = { .fd = session.pair, .events = NN_POLLOUT };
	while (nanomsg.nn_poll(&ready, 1, WAIT_SLICE_MS) <= 0) {
		if (has_handshake_ended())
			return fail_as(TRANSPORT_GONE);
		if (clock_now_ns() >= deadline)
			return fail_as(TRANSPORT_SILENT);
	}
	session.earlier_breaks = count_breaks();
	return true;
}

static bool may_retry(int64_t deadline)
{
	int number = nanomsg.nn_errno();

	if ((number != ETIMEDOUT && number != EAGAIN && number != EINTR) ||
	    count_breaks() != session.earlier_breaks || has_handshake_ended())
		return fail_as(TRANSPORT_GONE);
	return clock_now_ns() < deadline || fail_as(TRANSPORT_SILENT);
}

bool transport_send(const ProtobufCMessage *message, int64_t deadline)
{
	size_t size = protobuf_c_message_get_packed_size(message);

	if (size > MESSAGE_MAX_BYTES)
		return fail_as("a message is too large");

	void *body = nanomsg.nn_allocmsg(size, 0);
	if (!body)
		return fail_as("memory is short");
	protobuf_c_message_pack(message, body);
	while (nanomsg.nn_send(session.pair, &body, NN_MSG, 0) < 0) {
		if (!may_retry(deadline)) {
			nanomsg.nn_freemsg(body);
			return false;
		}
	}
	return true;
}

void *transport_receive(const ProtobufCMessageDescriptor *type, int64_t deadline)
{
	void *body;
	int size;

	while ((size = nanomsg.nn_recv(session.pair, &body, NN_MSG, 0)) < 0)
		if (!may_retry(deadline))
			return NULL;
	close_handshake();

	void *message = message_unpack(type, body, size);
	nanomsg.nn_freemsg(body);
	if (!message)
		session.failure = TRANSPORT_GARBLED;
	return message;
}

void transport_close(void)
{
	if (session.pair >= 0)
		nanomsg.nn_close(session.pair);
	session.pair = -1;
	close_handshake();
}

const char *transport_failure(void)
{
	return session.failure;
}
