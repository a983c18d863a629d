#include "daemon/monitor/node_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

static void set_waiting(int fd, bool waiting)
{
	struct flock range = { .l_type = waiting ? F_RDLCK : F_UNLCK, .l_len = 1 };

	fcntl(fd, F_OFD_SETLK, &range);
}

int node_lock_open(const char *path)
{
	return path ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) : -1;
}

bool node_lock_try(int fd)
{
	if (fd < 0)
		return true;

	bool busy = flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
	set_waiting(fd, busy);
	return !busy;
}

bool node_lock_is_wanted(int fd)
{
	struct flock range = { .l_type = F_WRLCK, .l_len = 1 };

	return fd >= 0 && !fcntl(fd, F_OFD_GETLK, &range) && range.l_type != F_UNLCK;
}

void node_lock_release(int fd)
{
	if (fd < 0)
		return;
	set_waiting(fd, false);
	flock(fd, LOCK_UN);
}
