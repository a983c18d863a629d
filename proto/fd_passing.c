#include "proto/fd_passing.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/service_socket.h"

union envelope {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(FD_PASSING_MAX * sizeof(int))];
};

void passed_fds_close(struct passed_fds *passed)
{
	while (passed->count)
		close(passed->fds[--passed->count]);
}

static ssize_t send_with(int connection, const void *bytes, size_t size,
			 const struct passed_fds *passed)
{
	size_t fd_bytes = passed->count * sizeof(int);
	union envelope envelope = { .bytes = { 0 } };
	const struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, size },
					.msg_iovlen = 1,
					.msg_control = &envelope,
					.msg_controllen = fd_bytes ? CMSG_SPACE(fd_bytes) : 0 };

	envelope.header = (struct cmsghdr){ CMSG_LEN(fd_bytes), SOL_SOCKET, SCM_RIGHTS };
	memcpy(envelope.bytes + CMSG_LEN(0), passed->fds, fd_bytes);
	return sendmsg(connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t fd_passing_send(int connection, const void *bytes, size_t size, struct passed_fds *passed)
{
	ssize_t sent = send_with(connection, bytes, size, passed);

	if (sent > 0)
		passed_fds_close(passed);
	return sent;
}

ssize_t fd_passing_receive(int connection, void *bytes, size_t size, int flags,
			   struct passed_fds *passed)
{
	union envelope envelope;
	struct msghdr message = { .msg_iov = &(struct iovec){ bytes, size },
				  .msg_iovlen = 1,
				  .msg_control = &envelope,
				  .msg_controllen = CMSG_LEN(sizeof(passed->fds)) };
	ssize_t received = recvmsg(connection, &message, flags | MSG_CMSG_CLOEXEC);

	if (received > 0 && CMSG_FIRSTHDR(&message) && envelope.header.cmsg_type == SCM_RIGHTS) {
		passed_fds_close(passed);
		passed->count = (envelope.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(passed->fds, envelope.bytes + CMSG_LEN(0), passed->count * sizeof(int));
	}
	return received;
}

void fd_passing_give(int connection, int fd)
{
	send_with(connection, "", 1, &(struct passed_fds){ { fd }, 1 });
	close(connection);
}

int fd_passing_fetch(const char *path)
{
	int connection = service_socket_connect(path, 0);
	struct passed_fds passed = { .count = 0 };
	ssize_t received;
	char byte;

	if (connection < 0) {
		errno = -connection;
		return -1;
	}
	while ((received = fd_passing_receive(connection, &byte, 1, 0, &passed)) < 0 &&
	       errno == EINTR)
		continue;

	/* A byte without its descriptor means that there was no room for that. */
	int number = received < 0 ? errno : received ? EMFILE : ECONNRESET;
	close(connection);
	errno = number;
	return passed.count ? passed.fds[0] : -1;
}
