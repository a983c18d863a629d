/*
 * Makes a running process load the agent, through ptrace. A thread is stopped only for a moment,
 * and one call changes its registers. It then finds its own way back, so acu may die at any time.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* The agent starts to listen soon after. The error is a clause. */
bool injection_start(pid_t pid, const char *agent, GError **error);
