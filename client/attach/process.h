/* What /proc says of a process that acu is to attach to. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* Of pid_t, for g_array_unref(). There are none until it has started CUDA. */
GArray *process_list_driver_threads(pid_t pid);

bool process_is_stopped(pid_t pid);

/* Whether it has seccomp filters that acu has not, which may end it for a call of the agent's. */
bool process_is_filtered(pid_t pid);
