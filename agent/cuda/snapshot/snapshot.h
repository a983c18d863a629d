/*
 * The memory of the open window: copies of what could change, and hashes that show what has.
 * Its context must be current. Reasons are literals; NULL means success.
 */
#pragma once

#include "agent/cuda/program/step.h"

/*
 * Call it with the GPU idle, before the first pass starts. With `watches_host`, pinned and managed
 * memory is mirrored or hashed too, and the snapshot must be closed before the step's call returns.
 */
const char *snapshot_open(struct context *context, const struct step *first, bool watches_host);

/*
 * In the first pass, saves what a further step can reach. False if there is no room for it all, or
 * with `takes_part` only if there is none for what is sure to be needed.
 */
bool snapshot_extend(const struct step *step, bool takes_part);

/* Whether the host could hide a write from the proof, once the launch call has returned. */
bool snapshot_needs_prompt_proof(void);

/* Call these right around the program's own run. They make no launch. */
const char *snapshot_before_run(void);
const char *snapshot_after_run(void);

/*
 * After the first pass: proves that only saved memory changed, and keeps what that pass left.
 * If launches can reach host memory, `gpu_spared_host` is asked whether they left it alone.
 */
const char *snapshot_seal(bool (*gpu_spared_host)(void));

/* Back to before the first pass. */
bool snapshot_rewind(void);

/* Back to after it. False if the replay has left a mark that cannot be undone. */
bool snapshot_restore(void);

/* Safe whether or not a snapshot is open. */
void snapshot_close(void);

/* Copies on the host are kept for the next snapshot, until they lie idle or memory runs short. */
void snapshot_tick(void);
void snapshot_free_host_copies(void);
