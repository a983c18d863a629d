/* For tests that stand for acud, which takes its own children for parts of itself. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns in a grandchild whose parent has gone, with true, and in the caller with false. */
static inline bool fork_twice(void)
{
	pid_t child = fork();

	if (child) {
		waitpid(child, NULL, 0);
		return false;
	}
	child = getpid();
	if (fork())
		_exit(EXIT_SUCCESS);
	setsid();
	while (getppid() == child)
		usleep(1000);
	return true;
}
