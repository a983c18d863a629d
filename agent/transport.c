#include "agent/transport.h"

#include <errno.h>
#include <nanomsg/nn.h>
#include <nanomsg/pair.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/threads.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/clock.h"
#include "proto/support/library.h"

#define URL_PREFIX "ipc://"
/* nanomsg's first socket aborts or spins with fewer than four; the connection needs more. */
#define DESCRIPTORS_NEEDED 8
/* How far above its other descriptors nanomsg's connection is looked for. */
#define DESCRIPTORS_SEARCHED 1024
/* A dead peer shows only in the socket's statistics, so waits are cut into slices. */
#define WAIT_SLICE_MS 100

#define NANOMSG_FUNCTIONS(X)       \
	X(nn_socket, REQUIRED)     \
	X(nn_setsockopt, REQUIRED) \
	X(nn_getsockopt, REQUIRED) \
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

/* Those of nanomsg's that can be told from the program's: two to wait on, and the connection. */
static struct descriptor {
	int fd;
	dev_t device;
	ino_t inode;
} descriptors[3];
static size_t descriptor_count;

static void remember_descriptor(int fd)
{
	struct stat status;

	if (!fstat(fd, &status))
		descriptors[descriptor_count++] =
			(struct descriptor){ fd, status.st_dev, status.st_ino };
}

static int descriptor_of(int option)
{
	int fd;

	return nanomsg.nn_getsockopt(pair, NN_SOL_SOCKET, option, &fd, &(size_t){ sizeof(fd) })
		       ? -1
		       : fd;
}

static bool is_connected_to(int fd, const char *path)
{
	struct sockaddr_un peer = { 0 };

	return !getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) }) &&
	       peer.sun_family == AF_UNIX && !strncmp(peer.sun_path, path, sizeof(peer.sun_path));
}

static void remember_descriptors(const char *path)
{
	int receiving = descriptor_of(NN_RCVFD);

	remember_descriptor(receiving);
	remember_descriptor(descriptor_of(NN_SNDFD));
	for (int fd = 0; fd < receiving + DESCRIPTORS_SEARCHED; fd++) {
		if (is_connected_to(fd, path)) {
			remember_descriptor(fd);
			return;
		}
	}
}

/* nanomsg aborts on a descriptor that the program has closed, and would write to its successor. */
static bool has_descriptors(void)
{
	struct stat status;

	for (size_t i = 0; i < descriptor_count; i++)
		if (fstat(descriptors[i].fd, &status) || status.st_dev != descriptors[i].device ||
		    status.st_ino != descriptors[i].inode)
			return false;
	return true;
}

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

static int open_socket(void)
{
	struct thread_name own = threads_claim_new();
	int opened = nanomsg.nn_socket(AF_SP, NN_PAIR);

	threads_stop_claiming(own);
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
	    set_option(NN_SNDBUF, 4 * COUNTER_CHUNK_BYTES) && nanomsg.nn_connect(pair, url) >= 0) {
		remember_descriptors(path);
		return true;
	}
	transport_close();
	return false;
}

static bool may_retry(int64_t deadline)
{
	return (errno == ETIMEDOUT || errno == EAGAIN || errno == EINTR) &&
	       !nanomsg.nn_get_statistic(pair, NN_STAT_BROKEN_CONNECTIONS) &&
	       !nanomsg.nn_get_statistic(pair, NN_STAT_DROPPED_CONNECTIONS) &&
	       clock_now_ns() < deadline && has_descriptors();
}

bool transport_send(const ProtobufCMessage *message, int64_t deadline)
{
	size_t size = protobuf_c_message_get_packed_size(message);
	void *body = size <= MESSAGE_MAX_BYTES && has_descriptors() ? nanomsg.nn_allocmsg(size, 0)
								    : NULL;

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

	if (!has_descriptors())
		return NULL;
	while ((size = nanomsg.nn_recv(pair, &body, NN_MSG, 0)) < 0)
		if (!may_retry(deadline))
			return NULL;

	void *message = message_unpack(type, body, size);
	nanomsg.nn_freemsg(body);
	return message;
}

void transport_close(void)
{
	if (pair >= 0 && has_descriptors())
		nanomsg.nn_close(pair);
	pair = -1;
}
