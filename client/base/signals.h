/* Takes signals through a descriptor, so that the target inherits every disposition untouched. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>

/* Blocks the signals that acu passes on, and SIGCHLD. Returns a signalfd for them, or -1. */
int signals_capture(void);

/*
 * Whether acu is to stop for this signal. What it was started to ignore counts only if somebody
 * sent it on purpose: a script ends a background job with SIGINT, but nohup's job outlives a
 * hangup.
 */
bool signals_is_interruption(const struct signalfd_siginfo *received);

/* Drops the signals that are pending. Returns the last interruption among them, or 0. */
int signals_take_interruption(int fd);

/* Puts everything back as acu found it. Safe between fork() and exec(). */
void signals_restore(void);

/* Drops the signals that are pending, closes the descriptor and restores. */
void signals_release(int fd);

/* If acu leads its process group, the whole group gets SIGTERM when acu's parent ends. */
void signals_end_group_with_parent(void);

/* Ends acu by this signal, without a core file of its own. */
void signals_die_of(int signal_number);
