/* Lets a process's repeated launches of one kernel and shape supply each other's passes. */
#pragma once

#include "daemon/user/passes/merge.h"
#include "daemon/user/session/recorder.h"

/* Different kernels and shapes in one process. Further ones keep to their own passes. */
#define ROTATIONS_MAX 8192

/* By device and the agent's number, for g_hash_table_unref(). */
GHashTable *rotations_create(void);

struct rotation;

/* Of a rotation's first round, after a launch has given its passes. */
struct round_state {
	/* The launch's rotation, if it still lacks passes; or if this launch has completed it. */
	struct rotation *awaited;
	struct rotation *completed;
	bool has_launch;
	/* NULL, or a clause that says why the launch may have gaps. */
	const char *why_gaps;
};

/*
 * Adds the launch's passes to its rotation, and fills the gaps in `values`, which are the launch's
 * own, from there. `collected` is NULL for a launch that was only timed.
 */
struct round_state rotations_supplement(GHashTable *rotations, struct spill *spill,
					struct finished_launch *launch,
					const struct collected *collected, double *values);

/* Fills the gaps of an earlier launch, as soon as the round that it awaited is complete. */
void rotation_complete(struct round_state round, struct finished_launch *launch, double *values);
