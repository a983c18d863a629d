/* Lets a process's repeated launches of one kernel and shape supply each other's passes. */
#pragma once

#include "daemon/user/passes/merge.h"
#include "daemon/user/session/recorder.h"

/* Different kernels and shapes in one process. Further ones keep to their own passes. */
#define ROTATIONS_MAX 8192

/* By device and the agent's number, for g_hash_table_unref(). */
GHashTable *rotations_create(void);

/*
 * Adds the launch's passes to its rotation, and fills the gaps in `values`, which are the launch's
 * own, from there. Returns NULL, or a clause that says why gaps may be left.
 */
const char *rotations_supplement(GHashTable *rotations, struct spill *spill,
				 struct finished_launch *launch, const struct collected *collected,
				 double *values);
