/*
 * The memory of the open window: copies of what could change, and hashes that show what has.
 * Its context must be current.
 */
#pragma once

#include "agent/cuda/kernels/hash.h"
#include "agent/cuda/program/step.h"
#include "agent/cuda/snapshot/host_snapshot.h"
#include "agent/cuda/snapshot/piece.h"

struct snapshot {
	struct context *context;
	bool watches_host;
	/* In address order up to `opening_count`. Later ones are new allocations. */
	VECTOR(struct piece) pieces;
	size_t opening_count;
	uint64_t last_serial;
	struct copy_store store;
	struct host_snapshot host;
	size_t opening_room;
	int64_t closed_ns;
	/* From the last try that found no room for all copies. */
	const struct device *full_device;
	size_t too_few_free_bytes;
	int64_t retry_ns;
	/* Of the program's other threads, as its run began. */
	int64_t others_time_ns;
	/* Room for a job for each piece, here and on the GPU, so that restoring needs no more. */
	struct hash_job *jobs;
	CUdeviceptr job_table;
	size_t job_capacity;
	/* Pieces that changed although no argument pointed there. Later windows save them. */
	VECTOR(CUdeviceptr) missed_writes;
};

/*
 * Call it with the GPU idle, before the program's own run. With `watches_host`, pinned and managed
 * memory is saved or hashed too, and the snapshot must be closed before the step's call returns.
 * `prefers_host` is for work that may be abandoned, as device memory cannot be freed until it ends.
 */
enum reason snapshot_open(struct snapshot *snapshot, struct context *context,
			  const struct step *first, bool watches_host, bool prefers_host);

/*
 * During that run, saves what a further step can reach. False if there is no room for it all, or
 * with `takes_part` only if there is none for what is sure to be needed.
 */
bool snapshot_extend(struct snapshot *snapshot, const struct step *step, bool takes_part);

/* Otherwise some memory has no copy, and is right only after the whole of the work has run. */
bool snapshot_saves_all(const struct snapshot *snapshot);

/* Whether the host could hide a write from the proof, once the launch call has returned. */
bool snapshot_needs_prompt_proof(const struct snapshot *snapshot);

/* Whether launches can reach host memory that is not watched, so that only a counter can tell. */
bool snapshot_needs_guard(const struct snapshot *snapshot);

/* Call these right around the program's own run. They make no launch. */
enum reason snapshot_before_run(struct snapshot *snapshot);
enum reason snapshot_after_run(struct snapshot *snapshot);

/*
 * After it: proves that only saved memory changed, and keeps what the run left.
 * If it needs the guard, `gpu_spared_host` is asked whether they left it alone.
 */
enum reason snapshot_seal(struct snapshot *snapshot, bool (*gpu_spared_host)(void *data),
			  void *data);

/* Back to before the program's own run. */
bool snapshot_rewind(struct snapshot *snapshot);

/* Back to after it. False if the replay has left a mark that cannot be undone. */
bool snapshot_restore(struct snapshot *snapshot);

/* Safe whether or not a snapshot is open. */
void snapshot_close(struct snapshot *snapshot);

/* Copies on the host are kept for the next snapshot, until they lie idle or memory runs short. */
void snapshot_tick(struct snapshot *snapshot);

/* Frees all that a closed snapshot keeps. It can be opened again. */
void snapshot_finish(struct snapshot *snapshot);
