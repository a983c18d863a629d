/*
 * The pinned and managed memory that one launch reaches. The host may write to it too, so only the
 * bytes that the launch changed are rewound, and all is over before the launch call returns.
 * The context must be current. Reasons are literals; NULL means success.
 */
#pragma once

#include "agent/cuda/program/memory.h"
#include "agent/cuda/program/step.h"

/* Takes the room for its copies from `budget`. */
const char *mirror_open(struct context *context, const struct step *step, size_t *budget);
bool mirror_is_in_use(void);
bool mirror_covers(const struct region *region);

/* The memory here changed although no argument pointed to it. Later mirrors cover it. */
void mirror_remember(CUdeviceptr address);

/* Call these right around the program's own run. */
const char *mirror_before_run(void);
const char *mirror_after_run(void);

bool mirror_rewind(void);
bool mirror_restore(void);

/* Safe whether or not a mirror is open. */
void mirror_close(void);
