/* Takes signals through a descriptor, so that the target can inherit every disposition untouched.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Blocks the signals that acu passes on, and SIGCHLD. Returns a signalfd for them, or -1. */
int signals_capture(void);

/* Puts everything back as acu found it. Safe between fork() and exec(). */
void signals_restore(void);

/* Drops the signals that are pending, closes the descriptor and restores. */
void signals_release(int fd);

/* Ends acu by this signal, without a core file of its own. */
void signals_die_of(int signal_number);
