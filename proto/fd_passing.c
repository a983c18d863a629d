#include "proto/fd_passing.h"

#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/service_socket.h"

struct envelope {
	struct msghdr header;
	struct iovec body;
	char byte;
	alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void envelope_init(struct envelope *envelope)
{
	*envelope = (struct envelope){
		.header = { .msg_iov = &envelope->body,
			    .msg_iovlen = 1,
			    .msg_control = envelope->control,
			    .msg_controllen = sizeof(envelope->control) },
		.body = { &envelope->byte, 1 },
	};
}

void fd_passing_give(int connection, int fd)
{
	const struct cmsghdr rights = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	struct envelope envelope;

	envelope_init(&envelope);
	memcpy(envelope.control, &rights, sizeof(rights));
	memcpy(envelope.control + CMSG_LEN(0), &fd, sizeof(fd));
	sendmsg(connection, &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL);
	close(connection);
}

static int receive(int connection)
{
	struct envelope envelope;
	int fd;

	envelope_init(&envelope);
	while (recvmsg(connection, &envelope.header, MSG_CMSG_CLOEXEC) < 0)
		if (errno != EINTR)
			return -errno;
	if (envelope.header.msg_controllen < CMSG_LEN(sizeof(fd)))
		return envelope.header.msg_flags & MSG_CTRUNC ? -EMFILE : -ECONNRESET;
	memcpy(&fd, envelope.control + CMSG_LEN(0), sizeof(fd));
	return fd;
}

int fd_passing_fetch(const char *path)
{
	int connection = service_socket_connect(path, 0);
	int result = connection < 0 ? connection : receive(connection);

	if (connection >= 0)
		close(connection);
	if (result >= 0)
		return result;
	errno = -result;
	return -1;
}
