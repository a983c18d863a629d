#include "agent/opencl/waits.h"

#include "agent/opencl/any_call.h"

/* X(name, when it waits, the place of its blocking flag) */
#define WAITING_CALLS(X)                           \
	X(clFinish, ALWAYS, 0)                     \
	X(clWaitForEvents, ALWAYS, 0)              \
	X(clGetEventInfo, IF_ENDED, 0)             \
	X(clEnqueueMapBuffer, IF_BLOCKING, 2)      \
	X(clEnqueueMapImage, IF_BLOCKING, 2)       \
	X(clEnqueueReadBuffer, IF_BLOCKING, 2)     \
	X(clEnqueueReadBufferRect, IF_BLOCKING, 2) \
	X(clEnqueueReadImage, IF_BLOCKING, 2)      \
	X(clEnqueueSVMMap, IF_BLOCKING, 1)         \
	X(clEnqueueSVMMemcpy, IF_BLOCKING, 1)

struct call {
	enum {
		ALWAYS,
		IF_ENDED,
		IF_BLOCKING
	} waits;
	unsigned flag_place;
	any_call below;
};

static void (*after_wait)(void);

const cl_int *waits_polled_status(const uintptr_t *words)
{
	return (cl_event_info)words[1] == CL_EVENT_COMMAND_EXECUTION_STATUS
		       ? (const cl_int *)words[3]
		       : NULL;
}

static bool has_waited(const struct call *call, const uintptr_t *words, uintptr_t result)
{
	if (call->waits != IF_ENDED)
		return call->waits == ALWAYS || (cl_bool)words[call->flag_place];

	const cl_int *status = (cl_int)result ? NULL : waits_polled_status(words);
	return status && *status <= CL_COMPLETE;
}

static uintptr_t pass_on(const struct call *call, const char *name, const uintptr_t *words)
{
	(void)name;
	hook_depth++;

	uintptr_t result = call->below(WORDS(STORED_WORD));
	if (hook_depth == 1 && has_waited(call, words, result))
		after_wait();
	hook_depth--;
	return result;
}

WAITING_CALLS(DEFINE_HOOK)

void waits_install(cl_icd_dispatch *hooks, void (*on_waited)(void))
{
	after_wait = on_waited;
	WAITING_CALLS(INSTALL_HOOK)
}
