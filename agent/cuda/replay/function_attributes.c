#include "agent/cuda/replay/function_attributes.h"

#define LIMIT CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES

static bool read_limit(const struct lowered_limit *limit, CUdevice device, int *bytes)
{
	if (!limit->is_of_kernel)
		return !api.cuFuncGetAttribute(bytes, LIMIT, limit->function);
	return !api.cuKernelGetAttribute(bytes, LIMIT, (CUkernel)limit->function, device);
}

static bool write_limit(const struct lowered_limit *limit, CUdevice device, int bytes)
{
	if (!limit->is_of_kernel)
		return !api.cuFuncSetAttribute(limit->function, LIMIT, bytes);
	return !api.cuKernelSetAttribute(LIMIT, bytes, (CUkernel)limit->function, device);
}

static bool note_limit(lowered_limits *limits, CUdevice device, struct lowered_limit limit)
{
	for (size_t i = 0; i < limits->count; i++) {
		struct lowered_limit *known = &limits->items[i];

		if (known->function == limit.function &&
		    known->is_of_kernel == limit.is_of_kernel) {
			*known = limit;
			return true;
		}
	}
	return read_limit(&limit, device, &limit.own_bytes) && vector_push(limits, limit);
}

bool function_attributes_admit(lowered_limits *limits, const struct call_log *log, CUdevice device,
			       struct attribute_change change)
{
	struct lowered_limit limit = { change.function, .is_of_kernel = change.is_of_kernel };

	for (size_t i = 0; i < log->steps.count; i++) {
		const struct step *step = &log->steps.items[i];
		int present;

		if (!step_launches(step, change.function))
			continue;
		/* Libraries set the same value before every launch. */
		if (change.attribute != LIMIT)
			return !api.cuFuncGetAttribute(&present, change.attribute,
						       step->kernel->loaded) &&
			       present == change.value;
		if ((int)step->config.sharedMemBytes > limit.needed_bytes)
			limit.needed_bytes = (int)step->config.sharedMemBytes;
	}
	return (unsigned)limit.needed_bytes <= (unsigned)change.value ||
	       note_limit(limits, device, limit);
}

void function_attributes_raise(lowered_limits *limits, CUdevice device)
{
	for (size_t i = 0; i < limits->count; i++) {
		struct lowered_limit *limit = &limits->items[i];

		limit->is_raised = read_limit(limit, device, &limit->own_bytes) &&
				   limit->own_bytes < limit->needed_bytes &&
				   write_limit(limit, device, limit->needed_bytes);
	}
}

void function_attributes_put_back(lowered_limits *limits, CUdevice device)
{
	for (size_t i = 0; i < limits->count; i++)
		if (limits->items[i].is_raised)
			write_limit(&limits->items[i], device, limits->items[i].own_bytes);
}
