/* The processes on one device, as of the last look, and those that open its node. */
#pragma once

#include "daemon/backends/managed_device.h"
#include "daemon/root/watch/owners.h"

struct occupancy {
	struct managed_device *device;
	const struct owners *owners;
	/* Of struct known_process: those with a context. Empty after a failure. */
	GArray *occupants;
	/* Why the last look failed, or NULL. */
	const char *failure;

	/* The leases and guards for whose sake openers are noticed. */
	unsigned follower_count;
	/* The node's device number while the probes follow it, or else 0. */
	dev_t followed;
	/* Of struct known_process: those that have opened the node, until someone empties it. */
	GArray *openers;
	uint64_t opening_count;
	/* By uid, the count as of that user's last opening. */
	GHashTable *last_openings;
};

struct occupancy *occupancy_create(struct managed_device *device, const struct owners *owners);
void occupancy_destroy(struct occupancy *occupancy);

void occupancy_refresh(struct occupancy *occupancy);

bool occupancy_sees_session(const struct occupancy *occupancy, uint64_t session);

void occupancy_add_opener(struct occupancy *occupancy, const struct known_process *opener);

/* UID_UNKNOWN stands for openers that went unseen. */
void occupancy_count_opening(struct occupancy *occupancy, uid_t uid);

/* Whether anyone but `uid` and root has opened the node since `opening_count` was `count`. */
bool occupancy_was_opened_by_others(const struct occupancy *occupancy, uid_t uid, uint64_t count);
bool occupancy_was_opened_by_root(const struct occupancy *occupancy, uint64_t count);
