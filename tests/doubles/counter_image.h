/* The counter data of the CUPTI double. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct range {
	uint64_t threads;
	/* Bit n says that pass n was collected. */
	uint64_t passes;
	unsigned planned_passes;
	unsigned input;
	bool has_touched_host;
	bool input_varied;
	/* Only in a sample of a burst: its times, and the parts of kernels that fall into it. */
	int64_t start_ns;
	int64_t end_ns;
	double busy_ns;
	double burst_threads;
};

struct image {
	size_t count;
	struct range ranges[];
};
