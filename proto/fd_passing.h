/* Descriptors over a socket, which nanomsg cannot carry. */
#pragma once

#include <sys/types.h>

#define FD_PASSING_MAX 2

struct passed_fds {
	int fds[FD_PASSING_MAX];
	size_t count;
};

void passed_fds_close(struct passed_fds *passed);

/* As send(), without a wait or a signal. Closes the descriptors if they have left with a byte. */
ssize_t fd_passing_send(int connection, const void *bytes, size_t size, struct passed_fds *passed);

/* As recv(). Descriptors that come along replace those in `passed`, and close on exec. */
ssize_t fd_passing_receive(int connection, void *bytes, size_t size, int flags,
			   struct passed_fds *passed);

/* For a socket that gives one to whoever connects. Takes over the connection, and never waits. */
void fd_passing_give(int connection, int fd);

/* Returns a descriptor, or -1 with errno set. Waits for the giver. */
int fd_passing_fetch(const char *path);
