/* Tells one session's worker of each process on a device, once, and no more than it may know. */
#pragma once

#include "daemon/root/caller.h"
#include "daemon/root/watch/occupancy.h"

struct bulletin *bulletin_create(const struct caller *caller);
void bulletin_destroy(struct bulletin *bulletin);

/* The session is measured on this device, so the other processes there matter. */
void bulletin_add_device(struct bulletin *bulletin, const struct lookout *lookout);

/* `departed`, of struct known_process, opened the device and ended unseen. */
void bulletin_update(struct bulletin *bulletin, const struct lookout *lookout,
		     const GArray *departed);
