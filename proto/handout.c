#include "proto/handout.h"

#include <errno.h>
#include <poll.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/support/clock.h"

#define WAIT_NS (30 * NS_PER_SECOND)

struct parcel {
	struct msghdr header;
	struct iovec body;
	char byte;
	alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void parcel_init(struct parcel *parcel)
{
	*parcel = (struct parcel){
		.header = { .msg_iov = &parcel->body,
			    .msg_iovlen = 1,
			    .msg_control = parcel->control,
			    .msg_controllen = sizeof(parcel->control) },
		.body = { &parcel->byte, 1 },
	};
}

void handout_give(int connection, int fd)
{
	const struct cmsghdr rights = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	struct parcel parcel;

	parcel_init(&parcel);
	memcpy(parcel.control, &rights, sizeof(rights));
	memcpy(parcel.control + CMSG_LEN(0), &fd, sizeof(fd));
	sendmsg(connection, &parcel.header, MSG_DONTWAIT | MSG_NOSIGNAL);
	close(connection);
}

static int receive(int connection)
{
	int64_t deadline = clock_now_ns() + WAIT_NS;
	struct parcel parcel;
	int fd;

	parcel_init(&parcel);
	while (recvmsg(connection, &parcel.header, MSG_CMSG_CLOEXEC) < 0) {
		int64_t left_ms = (deadline - clock_now_ns()) / NS_PER_MS;

		if (errno != EAGAIN)
			return -errno;
		if (left_ms <= 0)
			return -ETIMEDOUT;
		poll(&(struct pollfd){ .fd = connection, .events = POLLIN }, 1, (int)left_ms);
	}
	if (parcel.header.msg_controllen < CMSG_LEN(sizeof(fd)))
		return parcel.header.msg_flags & MSG_CTRUNC ? -EMFILE : -ECONNRESET;
	memcpy(&fd, parcel.control + CMSG_LEN(0), sizeof(fd));
	return fd;
}

int handout_fetch(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (connection < 0)
		return -1;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);

	int result = connect(connection, (struct sockaddr *)&address, sizeof(address))
			     ? -errno
			     : receive(connection);
	close(connection);
	if (result >= 0)
		return result;
	errno = -result;
	return -1;
}
