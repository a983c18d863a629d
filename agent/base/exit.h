/* How this process ends. Safe from any thread. */
#pragma once

#include <stdbool.h>

/*
 * Whether it is likely to end without running exit handlers, as it was forked and has not called
 * exec. The workers of Python's multiprocessing are such, and end with _exit().
 */
bool exit_may_be_abrupt(void);

/* For each runtime's exit handler. */
void exit_begin(void);

/* Launches now come from later exit handlers or destructors, and no handler of ours may follow. */
bool exit_has_begun(void);

/*
 * Calls `function` from the agent's destructor, which follows the exit handlers and the program's
 * own destructors. Runtimes may be torn down by then. The last one added is called first,
 * and each only once.
 */
void exit_at_end(void (*function)(void));

/* That destructor has been called, so the agent runs again only if the program calls it. */
bool exit_has_ended(void);
