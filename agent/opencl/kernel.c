#include "agent/opencl/kernel.h"

#include <stdlib.h>

struct work_range kernel_range_of(const struct call *call)
{
	static const size_t one = 1;

	if (call->rule->role == TASK)
		return (struct work_range){ 1, &one, &one };
	return (struct work_range){ (cl_uint)call->words[2], (const size_t *)call->words[4],
				    (const size_t *)call->words[5] };
}

char *kernel_name_of(cl_kernel kernel)
{
	size_t size = 0;
	char *name = next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size)
			     ? NULL
			     : calloc(size + 1, 1);

	if (name && !next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, name, NULL))
		return name;
	free(name);
	return NULL;
}

uint64_t kernel_shape_of(cl_kernel kernel, cl_device_id device, struct work_range range,
			 uint64_t grid[DIMENSIONS], uint64_t block[DIMENSIONS])
{
	size_t required[DIMENSIONS] = { 0 };
	const size_t *local = range.local ? range.local : required;
	uint64_t item_count = 1;
	bool has_shape = true;

	if (!range.global || !range.dimensions || range.dimensions > DIMENSIONS)
		return 0;
	if (!range.local)
		next.clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
					      sizeof(required), required, NULL);
	for (cl_uint i = 0; i < DIMENSIONS; i++) {
		size_t items = i < range.dimensions ? range.global[i] : 1;

		item_count *= items;
		block[i] = i < range.dimensions ? local[i] : 1;
		grid[i] = block[i] ? (items + block[i] - 1) / block[i] : 0;
		has_shape &= block[i] != 0;
	}
	if (!has_shape)
		grid[0] = block[0] = 0;
	return item_count;
}

static int64_t memory_size_of(cl_kernel kernel, cl_device_id device,
			      cl_kernel_work_group_info query)
{
	cl_ulong bytes;

	return next.clGetKernelWorkGroupInfo(kernel, device, query, sizeof(bytes), &bytes, NULL)
		       ? RESOURCE_UNKNOWN
		       : (int64_t)bytes;
}

/* OpenCL gives only the total, but that of a kernel with no arguments yet is the static part. */
static int64_t static_local_bytes(cl_kernel kernel, cl_device_id device, const char *name)
{
	cl_program program;

	if (next.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(program), &program, NULL))
		return RESOURCE_UNKNOWN;

	cl_kernel fresh = next.clCreateKernel(program, name, &(cl_int){ 0 });
	if (!fresh)
		return RESOURCE_UNKNOWN;

	int64_t bytes = memory_size_of(fresh, device, CL_KERNEL_LOCAL_MEM_SIZE);
	next.clReleaseKernel(fresh);
	return bytes;
}

void kernel_describe_memory(Acu__Resources *resources, cl_kernel kernel, cl_device_id device,
			    const char *name)
{
	int64_t total = memory_size_of(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE);
	int64_t fixed = total > 0 ? static_local_bytes(kernel, device, name) : total;

	resources->stack_bytes_per_thread =
		memory_size_of(kernel, device, CL_KERNEL_PRIVATE_MEM_SIZE);
	if (fixed < 0 || fixed > total)
		return;
	resources->static_shared_bytes = fixed;
	resources->dynamic_shared_bytes = total - fixed;
}
