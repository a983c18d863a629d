/* The entry points that the OpenCL loader calls, and the hooks that it calls from then on. */
#include <errno.h>
#include <string.h>

#include "agent/opencl/call_table.h"
#include "agent/opencl/command_buffers.h"
#include "agent/opencl/commands.h"
#include "agent/opencl/enqueue.h"
#include "agent/opencl/isolation.h"
#include "agent/opencl/queue.h"
#include "agent/opencl/session.h"
#include "agent/opencl/traced_calls.h"

#define DISPATCH_ENTRIES (sizeof(cl_icd_dispatch) / sizeof(void *))

static bool has_waited(const struct call *call)
{
	const struct call_rule *rule = call->rule;
	const cl_int *status = call_polled_status(call);

	return rule->role == WAIT || (status && *status <= CL_COMPLETE) ||
	       (rule->blocking_place && (cl_bool)call->words[rule->blocking_place]);
}

static uintptr_t handle(struct call *call)
{
	hook_depth++;
	if (!traced_call(call) && !enqueue_profiled(call))
		call_pass_on(call);
	if (hook_depth == 1 && has_waited(call))
		commands_on_wait(is_in_callback);
	hook_depth--;
	errno = call->error_number;
	return call->result;
}

#define NAMED_WORD(place) word##place

#define DEFINE_HOOK(function, ...)                                                       \
	static any_call below_##function;                                                \
	static uintptr_t hook_##function(WORDS(PARAMETER))                               \
	{                                                                                \
		static const struct call_rule rule = { .name = #function, __VA_ARGS__ }; \
                                                                                         \
		return handle(&(struct call){ &rule,                                     \
					      below_##function,                          \
					      { WORDS(NAMED_WORD) },                     \
					      .queue = (cl_command_queue)word0 });       \
	}

/* Goes around the entry that is in `hooks` already. */
#define INSTALL_HOOK(function, ...) \
	below_##function = wrap((void **)&hooks.function, (void *)next.function, hook_##function);

HOOKED_CALLS(DEFINE_HOOK)

static any_call wrap(void **slot, void *fallback, any_call hook)
{
	any_call below = (any_call)(*slot ? *slot : fallback);

	if (below)
		*slot = (void *)hook;
	return below;
}

cl_int CL_API_CALL clGetLayerInfo(cl_layer_info param_name, size_t param_value_size,
				  void *param_value, size_t *param_value_size_ret)
{
	static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
	static const char name[] = "acu";

	if (param_name == CL_LAYER_API_VERSION)
		return call_answer(&version, sizeof(version), param_value_size, param_value,
				   param_value_size_ret);
	if (param_name == CL_LAYER_NAME)
		return call_answer(name, sizeof(name), param_value_size, param_value,
				   param_value_size_ret);
	return CL_INVALID_VALUE;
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
	isolation_install(&hooks);
	command_buffers_install(&hooks, handle);
	HOOKED_CALLS(INSTALL_HOOK)
	opencl_session_install();
	*layer_dispatch_ret = &hooks;
	*num_entries_ret = entries;
	return CL_SUCCESS;
}
