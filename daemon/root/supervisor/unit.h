/*
 * Under systemd, the unit's main process only stands in for the supervisor, which is its child. It
 * can therefore end, and make way for the next acud, while the supervisor finishes its sessions.
 */
#pragma once

#include <stdint.h>

struct unit {
	/* To the main process. -1 without systemd, and once that process has been let go. */
	int fd;
	/* How long systemd waits for a sign of life, or 0. */
	uint64_t watchdog_us;
};

/* Returns only in the supervisor. The process must have one thread. */
struct unit unit_enter(void);

/* As sd_notify(). */
void unit_notify(const struct unit *unit, const char *state);

/* The main process exits with 0, and the supervisor no longer dies with it. */
void unit_leave(struct unit *unit);
