#include "proto/service_socket.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/protocol.h"

#define MS_PER_SECOND 1000

union credentials_message {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(struct ucred))];
};

static const char *chosen_path(void)
{
	const char *path = secure_getenv(SOCKET_VARIABLE);

	return path && *path ? path : NULL;
}

const char *service_socket_path(void)
{
	const char *path = chosen_path();

	if (!path)
		return SYSTEM_SOCKET;
	return strcmp(path, NO_SERVICE) != 0 ? path : NULL;
}

bool service_socket_is_chosen(void)
{
	return chosen_path() != NULL;
}

static int connect_to(const char *path, int wait_seconds, int wants_senders)
{
	const struct timeval patience = { .tv_sec = wait_seconds };
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (strlen(path) >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, path, strlen(path) + 1);

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &wants_senders, sizeof(wants_senders));
	if (!connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return fd;

	int number = errno;
	close(fd);
	return -number;
}

int service_socket_connect(const char *path, int wait_seconds)
{
	return connect_to(path, wait_seconds, false);
}

/* The number that is the last word of a file's first line, or `fallback`. */
static unsigned long read_last_number(const char *path, unsigned long fallback)
{
	FILE *file = fopen(path, "re");
	char line[64];
	bool is_read = file && fgets(line, sizeof(line), file);

	if (file)
		fclose(file);
	return is_read ? strtoul(strrchr(line, ' ') ? strrchr(line, ' ') : line, NULL, 10)
		       : fallback;
}

/* A user namespace shows all users that it does not map, root among them, under one number. */
static bool stands_for_many(uid_t uid)
{
	return uid == read_last_number("/proc/sys/kernel/overflowuid", 65534) &&
	       read_last_number("/proc/self/uid_map", 0) != (uid_t)-1;
}

/*
 * The kernel says who sent the first byte. The service answers through a worker that is the user
 * themselves, which no ordinary stranger can be. Returns 0 or a negative errno.
 */
static int find_sender(int fd, int wait_seconds, uid_t *uid)
{
	union credentials_message control;
	char byte;
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	struct ucred sender;

	while (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1,
		    wait_seconds * MS_PER_SECOND) < 0 &&
	       errno == EINTR)
		continue;

	ssize_t size = recvmsg(fd, &message, MSG_PEEK | MSG_DONTWAIT);
	if (size <= 0)
		return size && errno == EAGAIN ? -ETIMEDOUT : -ECONNRESET;
	if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_CREDENTIALS) {
		memcpy(&sender, control.bytes + CMSG_LEN(0), sizeof(sender));
		*uid = sender.uid;
	}
	return 0;
}

static int check_server(int fd, int wait_seconds, uid_t *uid)
{
	struct ucred server = { .uid = (uid_t)-1 };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &server, &(socklen_t){ sizeof(server) });
	*uid = server.uid;
	if (*uid && stands_for_many(*uid)) {
		int error = find_sender(fd, wait_seconds, uid);

		if (error || stands_for_many(*uid))
			return error ? error : -EKEYREJECTED;
	}
	return !*uid || *uid == geteuid() ? 0 : -EKEYREJECTED;
}

int service_socket_connect_trusted(const char *path, int wait_seconds, uid_t *server_uid)
{
	int fd = connect_to(path, wait_seconds, true);

	if (fd < 0)
		return fd;

	int error = check_server(fd, wait_seconds, server_uid);
	setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ false }, sizeof(int));
	if (error)
		close(fd);
	return error ? error : fd;
}

void service_socket_send_as_client(int fd, const void *bytes, size_t size)
{
	union credentials_message control = { .bytes = { 0 } };
	const struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, size },
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = sizeof(control) };
	struct ucred client = { 0 };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client, &(socklen_t){ sizeof(client) });
	client.pid = getpid();
	control.header = (struct cmsghdr){ CMSG_LEN(sizeof(client)), SOL_SOCKET, SCM_CREDENTIALS };
	memcpy(control.bytes + CMSG_LEN(0), &client, sizeof(client));
	if (sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		send(fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}
