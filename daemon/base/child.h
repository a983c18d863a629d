/* A part of acud that runs as a child of the supervisor. */
#pragma once

#include <glib.h>

/* In the child, its line to the supervisor. The descriptors that it was given follow. */
#define CHILD_SUPERVISOR_FD 3

/* Runs acud with an option and its value. Returns the supervisor's end of the line, or -1. */
int child_start(const char *const option[2], const int *fds, size_t fd_count, GPid *pid,
		GError **error);
