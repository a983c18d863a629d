/* Pushes the program's data out of the GPU's caches. The context must be current. */
#pragma once

#include "agent/cuda/program/context.h"

/* By reading unrelated memory, which leaves them clean. After hash_prepare(). */
bool cache_evict(struct context *context);

/*
 * For --cache-control all, before work that is only timed. Queues a fill of that memory, which
 * needs no code of ours on the GPU and makes nothing wait. Tells the worker if it fails.
 */
void cache_evict_if_asked(struct context *context, CUstream stream);

/* Frees that memory, which waits for the GPU. */
void cache_release(struct context *context);
