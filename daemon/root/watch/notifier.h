/* Tells one session's worker of each process on a device, once, and no more than it may know. */
#pragma once

#include "daemon/root/caller.h"
#include "daemon/root/watch/occupancy.h"

struct notifier *notifier_create(const struct caller *caller);
void notifier_destroy(struct notifier *notifier);

/* The session is measured on this device, so the other processes there matter. */
void notifier_add_device(struct notifier *notifier, const struct occupancy *occupancy);

/* `departed`, of struct known_process, opened the device and ended unseen. */
void notifier_update(struct notifier *notifier, const struct occupancy *occupancy,
		     const GArray *departed);
