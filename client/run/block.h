/*
 * A session for a block of Python code, in the process that started acu. acu's input is a socket,
 * from which that process reads the agent's path, and which it shuts once its agent has left.
 */
#pragma once

#include <event2/event.h>

#include "client/cli/options.h"
#include "session.pb-c.h"

/* Refuses what takes a program of acu's own, and turns off what would end one. */
bool block_settle_options(struct options *options, GError **error);

/* Goes on as a grandchild, as the program may wait for all its children within the block. */
void block_leave_parent(struct options *options);

/* Runs the loop until the block has ended. Returns the signal that came first, or 0. */
int block_wait(struct event_base *loop, const Acu__SessionGrant *grant, int signal_fd);
