/* The name, the shape and the memory of a launch. */
#pragma once

#include "agent/opencl/layer.h"
#include "agent/session/launch.h"

#define DIMENSIONS 3
/* A function of the host that clEnqueueNativeKernel() runs has no name of its own. */
#define NATIVE_KERNEL_NAME "native kernel"

struct work_range {
	cl_uint dimensions;
	const size_t *global;
	/* NULL leaves it to the kernel, or to the runtime. */
	const size_t *local;
};

static inline bool work_range_is_valid(struct work_range range)
{
	return range.global && range.dimensions && range.dimensions <= DIMENSIONS;
}

/* For free(), or NULL. */
char *kernel_name_of(cl_kernel kernel);

/* Returns the work-items. The grid counts work-groups; both begin with 0 if the runtime chooses. */
uint64_t kernel_shape_of(cl_kernel kernel, cl_device_id device, struct work_range range,
			 uint64_t grid[DIMENSIONS], uint64_t block[DIMENSIONS]);

/* Sets those of the resources that the runtime tells. */
void kernel_describe_memory(Acu__Resources *resources, cl_kernel kernel, cl_device_id device,
			    const char *name);
