#include "daemon/base/node_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

/* Linux's PID_MAX_LIMIT. Each role has so many bytes. */
#define PIDS (1L << 22)

enum sign {
	WAITING,
	STANDBY
};

static void show(int fd, off_t sign, bool is_shown)
{
	struct flock range = { is_shown ? F_RDLCK : F_UNLCK, .l_start = sign, .l_len = 1 };

	fcntl(fd, F_OFD_SETLK, &range);
}

static bool is_shown_by_others(int fd, enum sign sign)
{
	struct flock range = { F_WRLCK, .l_start = sign, .l_len = 1 };

	return !fcntl(fd, F_OFD_GETLK, &range) && range.l_type != F_UNLCK;
}

static bool take(int fd)
{
	return !flock(fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK;
}

int node_lock_open(const char *path)
{
	return path ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) : -1;
}

bool node_lock_try(int fd)
{
	bool is_taken = take(fd);

	show(fd, WAITING, !is_taken);
	return is_taken;
}

void node_lock_wait(int fd)
{
	flock(fd, LOCK_UN);
	show(fd, WAITING, true);
}

bool node_lock_try_as_standby(int fd)
{
	bool is_taken = !node_lock_is_wanted(fd) && take(fd);

	show(fd, WAITING, false);
	show(fd, STANDBY, is_taken);
	return is_taken;
}

bool node_lock_has_standby(int fd)
{
	return is_shown_by_others(fd, STANDBY);
}

bool node_lock_is_wanted(int fd)
{
	return is_shown_by_others(fd, WAITING);
}

void node_lock_release(int fd)
{
	show(fd, WAITING, false);
	flock(fd, LOCK_UN);
	show(fd, STANDBY, false);
}

void node_lock_show_process(int fd, enum node_role role, pid_t pid, bool is_shown)
{
	if (pid > 0 && pid < PIDS)
		show(fd, role * PIDS + pid, is_shown);
}

pid_t node_lock_find_process(int fd, enum node_role role)
{
	struct flock range = { F_WRLCK, .l_start = role * PIDS, .l_len = PIDS };

	return fcntl(fd, F_OFD_GETLK, &range) || range.l_type == F_UNLCK
		       ? 0
		       : (pid_t)(range.l_start % PIDS);
}
