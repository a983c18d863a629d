/* The processes on one device, as of the last look, and those that open its node. */
#pragma once

#include "daemon/backends/managed_device.h"
#include "daemon/root/watch/owners.h"

struct lookout {
	struct managed_device *device;
	const struct lineage *lineage;
	/* Of struct known_process: those with a context. Empty after a failure. */
	GArray *occupants;
	/* Why the last look failed, or NULL. */
	const char *failure;

	/* The leases and guards for whose sake openers are noticed. */
	unsigned follower_count;
	/* The node's device number while the tracer follows it, or else 0. */
	dev_t followed;
	/* Of struct known_process: those that have opened the node, until someone empties it. */
	GArray *openers;
	uint64_t opening_count;
	/* By uid, the count as of that user's last opening. */
	GHashTable *last_openings;
};

struct lookout *lookout_create(struct managed_device *device, const struct lineage *lineage);
void lookout_destroy(struct lookout *lookout);

void lookout_look(struct lookout *lookout);

bool lookout_sees_session(const struct lookout *lookout, uint64_t session);

void lookout_add_opener(struct lookout *lookout, const struct known_process *opener);

/* Stands for openers that went unseen. */
void lookout_add_unknown_opener(struct lookout *lookout);

/* Whether anyone but `uid` and root has opened the node since `opening_count` was `count`. */
bool lookout_was_opened_by_others(const struct lookout *lookout, uid_t uid, uint64_t count);
bool lookout_was_opened_by_root(const struct lookout *lookout, uint64_t count);
