/* What makes launches those of the same kernel, in a summary, a comparison and a ranking. */
#pragma once

#include "client/format/format.h"

/* It has no padding, so its bytes can be compared. */
struct launch_shape {
	uint64_t grid[3];
	uint64_t block[3];
	/* 3, or 0 where the runtime did not tell. */
	uint32_t n_grid;
	uint32_t n_block;
	Acu__Unit unit;
	/* Of a graph or a range. */
	uint32_t kernel_count;
	/* As in Acu__Kernel. */
	uint64_t variant;
	uint64_t thread_count;
};

struct kernel_key {
	struct launch_shape shape;
	char mangled[];
};

struct launch_shape launch_shape_of_kernel(const Acu__Kernel *kernel);
struct launch_shape launch_shape_of_site(const Acu__TraceSite *site);

/* Returns `text`: "(8,1,1)x(256,1,1)". */
char *launch_shape_format(const struct launch_shape *shape, char text[FORMATTED_BYTES]);

/* The same for a kernel, or "64 threads" if only that is known, with ", variant 2" for all but the
 * first. Otherwise "graph of 3 kernels". */
char *launch_shape_describe(const struct launch_shape *shape, char text[FORMATTED_BYTES]);

/* The bytes of a struct kernel_key. */
GBytes *kernel_key_create(const Acu__Function *function, struct launch_shape shape);
