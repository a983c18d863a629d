/*
 * A user's own OpenCL layer, which says what flags each new queue was asked for. It is short of
 * memory for the query that DOUBLE_LAYER_REFUSES names: a kernel's "name" or a queue's "device".
 */
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const cl_icd_dispatch *below;

static cl_command_queue CL_API_CALL create_queue(cl_context context, cl_device_id device,
						 cl_command_queue_properties flags, cl_int *status)
{
	printf("layer saw flags %lu\n", flags);
	return below->clCreateCommandQueue(context, device, flags, status);
}

static bool refuses(const char *query)
{
	const char *refused = getenv("DOUBLE_LAYER_REFUSES");

	return refused && !strcmp(refused, query);
}

static cl_int CL_API_CALL get_kernel_info(cl_kernel kernel, cl_kernel_info query, size_t size,
					  void *value, size_t *size_out)
{
	if (query == CL_KERNEL_FUNCTION_NAME && refuses("name"))
		return CL_OUT_OF_HOST_MEMORY;
	return below->clGetKernelInfo(kernel, query, size, value, size_out);
}

static cl_int CL_API_CALL get_queue_info(cl_command_queue queue, cl_command_queue_info query,
					 size_t size, void *value, size_t *size_out)
{
	if (query == CL_QUEUE_DEVICE && refuses("device"))
		return CL_OUT_OF_HOST_MEMORY;
	return below->clGetCommandQueueInfo(queue, query, size, value, size_out);
}

cl_int CL_API_CALL clGetLayerInfo(cl_layer_info param_name, size_t param_value_size,
				  void *param_value, size_t *param_value_size_ret)
{
	(void)param_value_size, (void)param_value_size_ret;
	if (param_name != CL_LAYER_API_VERSION)
		return CL_INVALID_VALUE;
	*(cl_layer_api_version *)param_value = CL_LAYER_API_VERSION_100;
	return CL_SUCCESS;
}

cl_int CL_API_CALL clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
			       cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
	static const cl_icd_dispatch hooks = { .clCreateCommandQueue = create_queue,
					       .clGetKernelInfo = get_kernel_info,
					       .clGetCommandQueueInfo = get_queue_info };

	below = target_dispatch;
	*layer_dispatch_ret = &hooks;
	*num_entries_ret = num_entries;
	return CL_SUCCESS;
}
