/* What a GPU binary says about its kernels and its global variables. */
#pragma once

#include <stdint.h>

#include "agent/base/vector.h"

/* What a kernel may do, by itself or in a call, that keeps it from being replayed or counted. */
enum cubin_trait {
	CUBIN_CALLS_PRINTF = 1 << 0,
	CUBIN_CALLS_MALLOC = 1 << 1,
	/* Launches from the GPU, and whatever else the driver provides. */
	CUBIN_CALLS_DRIVER = 1 << 2,
	/* See polling.h. */
	CUBIN_POLLS = 1 << 3,
	CUBIN_LOOPS = 1 << 4,
};

struct cubin_kernel {
	size_t name_hash;
	unsigned traits;
};

/* Of a kernel that is declared with __block_size__, whose launches count clusters. */
struct cubin_shape {
	size_t name_hash;
	uint32_t block[3];
	uint32_t cluster[3];
};

struct cubin {
	VECTOR(struct cubin_shape) shapes;
	VECTOR(struct cubin_kernel) kernels;
	VECTOR(char *) globals;
};

/* Checks every offset. False for anything but a 64-bit ELF file with symbols, or without memory. */
bool cubin_parse(struct cubin *cubin, const void *bytes, size_t size);
void cubin_finish(struct cubin *cubin);

size_t cubin_hash_name(const char *name);
