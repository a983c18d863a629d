/*
 * The memory of the open window: copies of what may be written, hashes of everything else.
 * Its context must be current. Reasons are literals; NULL means success.
 */
#pragma once

#include "agent/cuda/step.h"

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
