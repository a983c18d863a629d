/*
 * The pinned and managed memory that one launch reaches. The host may write to it too, so only the
 * bytes that the launch changed are rewound, and all is over before the launch call returns.
 * The context must be current.
 */
#pragma once

#include "agent/cuda/kernels/byte_restore.h"
#include "agent/cuda/program/memory.h"
#include "agent/cuda/program/step.h"

#define HOST_MISSED_WRITES_MAX 64

struct host_snapshot {
	struct context *context;
	/* One for each region. */
	VECTOR(struct byte_restore_job) jobs;
	/* Regions that changed although no argument pointed to them. Later snapshots cover them. */
	CUdeviceptr missed_writes[HOST_MISSED_WRITES_MAX];
	size_t missed_write_count;
};

/* Takes the room for its copies from `budget`. */
enum reason host_snapshot_open(struct host_snapshot *host, struct context *context,
			       const struct step *step, size_t *budget);
bool host_snapshot_covers(const struct host_snapshot *host, const struct region *region);

void host_snapshot_remember(struct host_snapshot *host, const struct region *region);

/* Call these right around the program's own run. */
enum reason host_snapshot_before_run(struct host_snapshot *host);
enum reason host_snapshot_after_run(struct host_snapshot *host);

/* `others_time_ns` is what threads_others_time_ns() gave before the program's run. */
bool host_snapshot_rewind(struct host_snapshot *host, int64_t others_time_ns);
bool host_snapshot_restore(struct host_snapshot *host, int64_t others_time_ns);

/* Safe whether or not it is open. */
void host_snapshot_close(struct host_snapshot *host);
