/* The name, the shape and the memory of a launch. */
#pragma once

#include "agent/opencl/call.h"

#define DIMENSIONS 3
#define IN_COMMAND_BUFFER "it ran in a command buffer, whose kernels OpenCL does not time"

struct work_range {
	cl_uint dimensions;
	const size_t *global;
	/* NULL leaves it to the kernel, or to the runtime. */
	const size_t *local;
};

/* For a call whose role is RANGE_KERNEL or TASK. */
struct work_range kernel_range_of(const struct call *call);

/* For free(), or NULL. */
char *kernel_name_of(cl_kernel kernel);

/*
 * Returns the work-items, 0 for an invalid range. The grid counts work-groups; both begin with 0 if
 * the runtime chooses.
 */
uint64_t kernel_shape_of(cl_kernel kernel, cl_device_id device, struct work_range range,
			 uint64_t grid[DIMENSIONS], uint64_t block[DIMENSIONS]);

/* Sets those of the resources that the runtime tells. */
void kernel_describe_memory(Acu__Resources *resources, cl_kernel kernel, cl_device_id device,
			    const char *name);
