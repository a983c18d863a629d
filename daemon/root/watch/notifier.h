/* Tells one session's worker of each process on a device, once, and no more than it may know. */
#pragma once

#include "daemon/root/caller.h"
#include "daemon/root/watch/occupancy.h"

/* What the worker knows, by UUID. */
GHashTable *notifier_create(void);

/* The session is measured on this device, so the other processes there matter. */
void notifier_add_device(GHashTable *notifier, const struct occupancy *occupancy);

/* `departed`, of struct known_process, opened the device and ended unseen. */
void notifier_update(GHashTable *notifier, const struct caller *caller,
		     const struct occupancy *occupancy, const GArray *departed);
