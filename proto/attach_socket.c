#include "proto/attach_socket.h"

#include <stddef.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

socklen_t attach_socket_address(struct sockaddr_un *address, pid_t pid)
{
	struct stat pids = { 0 };

	/* Containers may share a network namespace, and have the same pids. */
	stat("/proc/self/ns/pid", &pids);
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "acu-agent-%ju-%d",
			(uintmax_t)pids.st_ino, pid);
}

bool attach_socket_has_peer(int fd, pid_t pid)
{
	struct ucred peer;

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) &&
	       peer.uid == geteuid() && (!pid || peer.pid == pid);
}
