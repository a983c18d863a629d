/*
 * No driver tells whether clocks are locked, so a file for each device does. Every daemon that
 * holds the lock has a shared flock on it. The kernel thus counts them, and forgets the dead.
 */
#pragma once

#include "daemon/backends/managed_device.h"

/* Writes the entry, then locks the clocks. Returns a descriptor to keep open meanwhile, or -1. */
int journal_lock(const char *folder, struct managed_device *device, GError **why);

/*
 * Resets the clocks and drops the entry, if there is one that no daemon holds. If that fails, the
 * entry stays for the next attempt.
 */
bool journal_settle(const char *folder, struct managed_device *device, GError **why);

/* Resets the clocks with or without an entry, but fails if a daemon holds them. */
bool journal_reset(const char *folder, struct managed_device *device, GError **why);

bool journal_has_entries(const char *folder);
