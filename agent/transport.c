#include "agent/transport.h"

#include <errno.h>
#include <nanomsg/nn.h>
#include <nanomsg/pair.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/library.h"

#define NANOMSG_LIBRARY "libnanomsg.so.5"
#define THREAD_NAME_BYTES 16
#define URL_PREFIX "ipc://"
/* nanomsg's first socket aborts or spins with fewer than four; the connection needs more. */
#define DESCRIPTORS_NEEDED 8
/* A dead peer shows only in the socket's statistics, so waits are cut into slices. */
#define WAIT_SLICE_MS 100

#define NANOMSG_FUNCTIONS(X)       \
	X(nn_socket, REQUIRED)     \
	X(nn_setsockopt, REQUIRED) \
	X(nn_connect, REQUIRED)    \
	X(nn_allocmsg, REQUIRED)   \
	X(nn_freemsg, REQUIRED)    \
	X(nn_send, REQUIRED)       \
	X(nn_recv, REQUIRED)       \
	X(nn_close, REQUIRED)      \
	X(nn_get_statistic, REQUIRED)

static struct nanomsg {
	NANOMSG_FUNCTIONS(LIBRARY_MEMBER)
} nanomsg;

#define NANOMSG_SYMBOL(function, need) LIBRARY_SYMBOL(struct nanomsg, function, need)
static const struct library_symbol symbols[] = { NANOMSG_FUNCTIONS(NANOMSG_SYMBOL) };

static int pair = -1;

/* nanomsg would retry a dead address for ever, without a word. */
static bool can_connect(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fds[DESCRIPTORS_NEEDED];
	size_t opened = 0;

	if (strlen(path) >= sizeof(address.sun_path))
		return false;
	memcpy(address.sun_path, path, strlen(path) + 1);
	while (opened < COUNT_OF(fds) &&
	       (fds[opened] = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) >= 0)
		opened++;

	bool listening =
		opened == COUNT_OF(fds) &&
		(!connect(fds[0], (struct sockaddr *)&address, sizeof(address)) || errno == EAGAIN);
	while (opened)
		close(fds[--opened]);
	return listening;
}

static bool set_option(int option, int value)
{
	return !nanomsg.nn_setsockopt(pair, NN_SOL_SOCKET, option, &value, sizeof(value));
}

/* nanomsg's thread takes the name of the one that starts it, and ours must be known by name. */
static int open_socket(void)
{
	char own_name[THREAD_NAME_BYTES] = "";

	prctl(PR_GET_NAME, own_name);
	prctl(PR_SET_NAME, AGENT_THREAD_NAME);
	int opened = nanomsg.nn_socket(AF_SP, NN_PAIR);
	prctl(PR_SET_NAME, own_name);
	return opened;
}

bool transport_connect(const char *path)
{
	char url[sizeof(URL_PREFIX) + sizeof(struct sockaddr_un)];

	if (!can_connect(path))
		return false;

	void *library = library_open(NANOMSG_LIBRARY);
	if (!library || library_bind(library, "", symbols, COUNT_OF(symbols), &nanomsg))
		return false;
	pair = open_socket();
	snprintf(url, sizeof(url), URL_PREFIX "%s", path);
	if (pair >= 0 && set_option(NN_SNDTIMEO, WAIT_SLICE_MS) &&
	    set_option(NN_RCVTIMEO, WAIT_SLICE_MS) &&
	    set_option(NN_RCVMAXSIZE, MESSAGE_MAX_BYTES) &&
	    set_option(NN_SNDBUF, 4 * COUNTER_CHUNK_BYTES) && nanomsg.nn_connect(pair, url) >= 0)
		return true;
	transport_close();
	return false;
}

static bool may_retry(int64_t deadline)
{
	return (errno == ETIMEDOUT || errno == EAGAIN || errno == EINTR) &&
	       !nanomsg.nn_get_statistic(pair, NN_STAT_BROKEN_CONNECTIONS) &&
	       !nanomsg.nn_get_statistic(pair, NN_STAT_DROPPED_CONNECTIONS) &&
	       clock_now_ns() < deadline;
}

bool transport_send(const ProtobufCMessage *message, int64_t deadline)
{
	size_t size = protobuf_c_message_get_packed_size(message);
	void *body = size <= MESSAGE_MAX_BYTES ? nanomsg.nn_allocmsg(size, 0) : NULL;

	if (!body)
		return false;
	protobuf_c_message_pack(message, body);
	while (nanomsg.nn_send(pair, &body, NN_MSG, 0) < 0) {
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

	while ((size = nanomsg.nn_recv(pair, &body, NN_MSG, 0)) < 0)
		if (!may_retry(deadline))
			return NULL;

	void *message = message_unpack(type, body, size);
	nanomsg.nn_freemsg(body);
	return message;
}

void transport_close(void)
{
	if (pair >= 0)
		nanomsg.nn_close(pair);
	pair = -1;
}
