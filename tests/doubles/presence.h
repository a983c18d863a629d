/*
 * Which processes have a context on the doubles' device. The folder that holds the file
 * $DOUBLE_COUNTER_LOCK stands for the device. Each process locks one byte of it, so the kernel
 * forgets the dead, and gives pids as the asking process sees them, as a driver does.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* -1 without the variable. */
int presence_open_folder(void);

void presence_show(bool has_context);

/* A process in a namespace that cannot be seen from here is 0. */
size_t presence_list(pid_t *pids, size_t room);
