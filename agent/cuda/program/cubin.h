/* What a GPU binary says about its kernels and its global variables. */
#pragma once

#include <stdint.h>

#include "agent/base/vector.h"

/* What a kernel may call that has effects beyond the memory we can save. */
enum cubin_call {
	CUBIN_CALLS_PRINTF = 1 << 0,
	CUBIN_CALLS_MALLOC = 1 << 1,
	/* Launches from the GPU, and whatever else the driver provides. */
	CUBIN_CALLS_DRIVER = 1 << 2,
};

struct cubin_kernel {
	size_t name_hash;
	unsigned calls;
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
	/* Of all kernels together. */
	unsigned calls;
};

/* Checks every offset. False for anything but a 64-bit ELF file with symbols, or without memory. */
bool cubin_parse(struct cubin *cubin, const void *bytes, size_t size);
void cubin_finish(struct cubin *cubin);

size_t cubin_hash_name(const char *name);
