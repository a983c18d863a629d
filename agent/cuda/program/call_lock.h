/*
 * The process-wide lock over all state in this folder. A call that a window records holds it from
 * entry to exit. Any other call may block, so it only leaves a mark, and no window opens past one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void gate_lock(void);
void gate_unlock(void);

/* Like gate_lock(), but lets a thread in gate_wait_until_quiet() go first. */
void gate_lock_politely(void);

/* With the lock or without. */
void gate_unmark_call(void);

/* These need the lock. */
void gate_mark_call(void);
bool gate_is_quiet(void);
bool gate_has_waiters(void);

/* Gives up the lock while it waits for every marked call to return. */
bool gate_wait_until_quiet(int64_t deadline_ns);
