/*
 * How daemons on one machine take turns on a device: locks on its node, which the kernel drops
 * when their holder dies. flock() is the turn; shared locks on single bytes say "I am waiting"
 * and "I leave at once if anyone is", or by their place give a pid.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Returns a descriptor or -1. With -1 every try succeeds, as there is nobody to agree with. */
int node_lock_open(const char *path);

/* On failure, other daemons see this one as waiting. */
bool node_lock_try(int fd);

/* Shows this daemon as waiting, and leaves the turn to others. */
void node_lock_wait(int fd);

/* For monitoring, which neither waits nor goes before a daemon that does. */
bool node_lock_try_as_standby(int fd);

bool node_lock_has_standby(int fd);

bool node_lock_is_wanted(int fd);

/* Ends both holding and waiting. */
void node_lock_release(int fd);

enum node_role {
	NODE_HOLDER = 1,
	/* It has lost its turn, and may still have the counters. */
	NODE_KEEPER,
	/* A keeper that has left its turn to its own user's processes. Other users wait for it. */
	NODE_BUSY_KEEPER,
};

void node_lock_show_process(int fd, enum node_role role, pid_t pid, bool is_shown);

/* One that another daemon shows, or 0. Anyone can show any number. */
pid_t node_lock_find_process(int fd, enum node_role role);
