#include "agent/opencl/call.h"

#include <errno.h>
#include <string.h>

#define STORED_WORD(place) call->words[place]

cl_icd_dispatch next;
_Thread_local volatile unsigned hook_depth;
_Thread_local bool is_in_callback;

void call_pass_on(struct call *call)
{
	call->result = call->below(WORDS(STORED_WORD));
	call->error_number = errno;
}

cl_event call_enqueue(struct call *call)
{
	uintptr_t *place = &call->words[call->rule->event_place];
	cl_event *program_event = (cl_event *)*place, event = NULL;

	*place = (uintptr_t)(program_event ? program_event : &event);
	call_pass_on(call);
	*place = (uintptr_t)program_event;
	if ((cl_int)call->result)
		return NULL;
	if (program_event)
		next.clRetainEvent(event = *program_event);
	return event;
}

cl_event call_enqueue_marker(const struct call *call)
{
	const uintptr_t *waits = &call->words[call->rule->event_place - 2];
	cl_event marker;

	return next.clEnqueueMarkerWithWaitList(call->queue, (cl_uint)waits[0],
						(const cl_event *)waits[1], &marker)
		       ? NULL
		       : marker;
}

const cl_int *call_polled_status(const struct call *call)
{
	return call->rule->role == POLL && !(cl_int)call->result &&
			       (cl_event_info)call->words[1] == CL_EVENT_COMMAND_EXECUTION_STATUS
		       ? (const cl_int *)call->words[3]
		       : NULL;
}

cl_int call_answer(const void *answer, size_t answer_size, size_t size, void *value,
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
