/* The times of the kernels that the agent itself launches. Nothing else may be timed meanwhile. */
#pragma once

#include "agent/cuda/program/program.h"

struct kernel_time {
	uint64_t start_ns;
	uint64_t end_ns;
	uint32_t shared_config_bytes;
};

struct kernel_times {
	VECTOR(struct kernel_time) times;
	bool is_incomplete;
};

/* The counters and the warp sampler must be off. */
bool kernel_times_begin(struct kernel_times *times, const struct program *program);

/* Once the kernels have finished. Sorts them by their start. Free the times, whatever it returns.
 */
bool kernel_times_end(struct kernel_times *times);
