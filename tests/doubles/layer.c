/* A user's own OpenCL layer, which says what flags each new queue was asked for. */
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>
#include <stdio.h>

static const cl_icd_dispatch *below;

static cl_command_queue CL_API_CALL create_queue(cl_context context, cl_device_id device,
						 cl_command_queue_properties flags, cl_int *status)
{
	printf("layer saw flags %lu\n", flags);
	return below->clCreateCommandQueue(context, device, flags, status);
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
	static const cl_icd_dispatch hooks = { .clCreateCommandQueue = create_queue };

	below = target_dispatch;
	*layer_dispatch_ret = &hooks;
	*num_entries_ret = num_entries;
	return CL_SUCCESS;
}
