#include "proto/service_socket.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/protocol.h"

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

int service_socket_connect(const char *path, int wait_seconds)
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
	if (!connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return fd;

	int number = errno;
	close(fd);
	return -number;
}

/*
 * A server outside our pid namespace was let in by whoever made the container, where root may go by
 * another uid.
 */
bool service_socket_is_trusted(int fd, uid_t *server_uid)
{
	struct ucred server = { .pid = -1, .uid = (uid_t)-1 };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &server, &(socklen_t){ sizeof(server) });
	*server_uid = server.uid;
	return !server.uid || server.uid == geteuid() || !server.pid;
}
