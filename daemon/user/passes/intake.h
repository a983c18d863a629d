/*
 * Takes one process's measured launches to the report, by way of the passes that they still need.
 */
#pragma once

#include "daemon/user/passes/held_launches.h"
#include "daemon/user/session/session.h"

#define WHY_UNREADABLE "the counter data could not be read"

struct intake {
	struct session *session;
	/* The id of its record. Processes of later runs have none, and record nothing. */
	uint32_t process;
	/* Set under application replay. */
	struct run_process *across_runs;
	GHashTable *rotations;
	struct held_launches held;
	/* The device whose process counters the worker reads from outside, or NULL. */
	const struct device *attached;
	void *attachment;
};

void intake_init(struct intake *intake, struct session *session);
void intake_finish(struct intake *intake);

/* Call once, before any launch. */
void intake_introduce(struct intake *intake, pid_t pid, const Acu__Hello *hello);

/* Tells the user of a launch whose passes are still to come, once and only in the first run. */
void intake_announce(struct intake *intake, struct finished_launch *launch);

/* `collected` is NULL for a launch that has no counter data, or has its values already. */
void intake_add(struct intake *intake, struct finished_launch launch,
		const struct collected *collected);

/* Around one launch. Starting again forgets what was counted. False for what no agent asks. */
bool intake_start_process_counters(struct intake *intake, const struct device *device, pid_t pid,
				   pid_t waiting_thread);
bool intake_end_process_counters(struct intake *intake, struct finished_launch launch);
