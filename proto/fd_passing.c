#include "proto/fd_passing.h"

#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/service_socket.h"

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

void fd_passing_give(int connection, int fd)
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
	struct parcel parcel;
	int fd;

	parcel_init(&parcel);
	while (recvmsg(connection, &parcel.header, MSG_CMSG_CLOEXEC) < 0)
		if (errno != EINTR)
			return -errno;
	if (parcel.header.msg_controllen < CMSG_LEN(sizeof(fd)))
		return parcel.header.msg_flags & MSG_CTRUNC ? -EMFILE : -ECONNRESET;
	memcpy(&fd, parcel.control + CMSG_LEN(0), sizeof(fd));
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
