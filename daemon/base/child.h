/* A part of acud that runs as a child of the monitor. */
#pragma once

#include <glib.h>

/* In the child, its line to the monitor. The descriptors that it was given follow. */
#define CHILD_MONITOR_FD 3

/* Runs acud with an option and its value. Returns the monitor's end of the line, or -1. */
int child_start(const char *const option[2], const int *fds, size_t fd_count, GPid *pid,
		GError **error);
