/* The entry points that the OpenCL loader calls. */
#include "agent/opencl/layer.h"

#include <stdlib.h>
#include <string.h>

#include "agent/link/link.h"
#include "agent/opencl/enqueue.h"
#include "agent/opencl/events.h"
#include "agent/opencl/isolation.h"
#include "agent/opencl/queue.h"
#include "agent/opencl/trace/calls.h"
#include "agent/opencl/waits.h"
#include "proto/protocol.h"

#define DISPATCH_ENTRIES (sizeof(cl_icd_dispatch) / sizeof(void *))

cl_icd_dispatch next;
_Thread_local volatile unsigned hook_depth;

cl_int layer_answer(const void *answer, size_t answer_size, size_t size, void *value,
		    size_t *size_out)
{
	if (value && size < answer_size)
		return CL_INVALID_VALUE;
	if (value && answer_size)
		memcpy(value, answer, answer_size);
	if (size_out)
		*size_out = answer_size;
	return CL_SUCCESS;
}

cl_int CL_API_CALL clGetLayerInfo(cl_layer_info param_name, size_t param_value_size,
				  void *param_value, size_t *param_value_size_ret)
{
	static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
	static const char name[] = "acu";

	if (param_name == CL_LAYER_API_VERSION)
		return layer_answer(&version, sizeof(version), param_value_size, param_value,
				    param_value_size_ret);
	if (param_name == CL_LAYER_NAME)
		return layer_answer(name, sizeof(name), param_value_size, param_value,
				    param_value_size_ret);
	return CL_INVALID_VALUE;
}

static void report_finished_launches(void)
{
	/* The runtime may hold locks around a callback. */
	if (!isolation_is_in_callback())
		events_collect();
}

cl_int CL_API_CALL clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
			       cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
	/* The loader fills the entries that stay NULL from the layer below. */
	static cl_icd_dispatch hooks;
	size_t entries = num_entries < DISPATCH_ENTRIES ? num_entries : DISPATCH_ENTRIES;

	/* A second loader in the process would have our calls sent down the first one's chain. */
	if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret || next.clGetPlatformIDs)
		return CL_INVALID_VALUE;
	memcpy(&next, target_dispatch, entries * sizeof(void *));
	queue_install(&hooks);
	if (secure_getenv(TRACE_VARIABLE) || link_wants_dispatch_counts()) {
		traced_calls_install(&hooks);
	} else {
		waits_install(&hooks, report_finished_launches);
		isolation_install(&hooks);
		enqueue_install(&hooks);
	}
	*layer_dispatch_ret = &hooks;
	*num_entries_ret = entries;
	return CL_SUCCESS;
}
