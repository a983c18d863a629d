#include "agent/opencl/traced_calls.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/base/exit.h"
#include "agent/opencl/commands.h"
#include "agent/opencl/device.h"
#include "agent/opencl/kernel.h"
#include "agent/opencl/queue.h"
#include "agent/opencl/session.h"
#include "agent/trace/delivery.h"
#include "agent/trace/trace.h"

#define KIND(name) ACU__TRACE_KIND__TRACE_##name
#define NAMED_KERNELS_MAX 4

static const Acu__DevicePlan *find_device(uintptr_t handle)
{
	return opencl_device_plan((cl_device_id)handle);
}

static Acu__TraceKind kind_of_command(const struct call *call)
{
	enum role role = call->rule->role;

	if (role == COMMAND_BUFFER)
		return call->kernel_count ? KIND(KERNEL) : KIND(COPY);
	return role >= RANGE_KERNEL ? KIND(KERNEL) : role == FILL ? KIND(FILL) : KIND(COPY);
}

/* As yet without a name. */
static struct command command_of(const struct call *call, cl_command_queue queue, cl_event event,
				 const struct trace_event *host)
{
	const struct queue_identity identity = queue_identify(queue);
	struct command command = { event, .traced = *host };

	command.traced.traits =
		(struct trace_traits){ find_device,
				       (uintptr_t)opencl_root_device(queue_device(queue)),
				       identity.context,
				       identity.stream,
				       .kind = kind_of_command(call),
				       .is_in_graph = call->rule->role == COMMAND_BUFFER };
	return command;
}

static uint64_t size_of(const struct call *call)
{
	uintptr_t size = call->words[call->rule->size_place];
	const size_t *box = (const size_t *)size;

	if (call->rule->role == BOX_COPY)
		return box[0] * box[1] * box[2];
	return call->rule->size_place ? size : 0;
}

static char *name_of_buffer(const struct call *call)
{
	char *name = NULL;
	FILE *text = open_memstream(&name, &(size_t){ 0 });

	if (!text)
		return NULL;
	fputs("command buffer", text);
	for (size_t i = 0; i < call->kernel_count && i < NAMED_KERNELS_MAX; i++)
		fprintf(text, "%s %s", i ? "," : ":", call->kernels[i].name);
	if (call->kernel_count > NAMED_KERNELS_MAX)
		fprintf(text, " and %zu more", call->kernel_count - NAMED_KERNELS_MAX);
	fclose(text);
	return name;
}

/* PoCL times only a buffer's end. Out of order, a marker could wait for more than the buffer. */
static cl_event mark_start(const struct call *call)
{
	cl_command_queue_properties flags;

	if (next.clGetCommandQueueInfo(call->queue, CL_QUEUE_PROPERTIES, sizeof(flags), &flags,
				       NULL) ||
	    flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
		return NULL;
	return call_enqueue_marker(call);
}

/* The call has succeeded, so its arguments are valid. */
static void follow_command(const struct call *call, cl_event event, cl_event marker,
			   const struct trace_event *host)
{
	struct command command = command_of(call, call->queue, event, host);
	struct trace_event *traced = &command.traced;
	cl_kernel kernel = (cl_kernel)call->words[1];

	command.start_marker = marker;
	callers_look_for_torch();
	traced->caller = caller_id(callers_find(NULL));
	traced->name = call->rule->command;
	traced->bytes = size_of(call);
	if (call->rule->role == COMMAND_BUFFER) {
		traced->name = command.owned_name = name_of_buffer(call);
	} else if (!traced->name) {
		traced->name = command.owned_name = kernel_name_of(kernel);
		traced->traits.thread_count =
			kernel_shape_of(kernel, queue_device(call->queue), kernel_range_of(call),
					traced->traits.grid, traced->traits.block);
	}
	commands_follow_traced(&command);
}

/* Dispatch counts get each kernel of a command buffer, where a trace gets the whole. */
static void count_kernels(const struct call *call, cl_event event, const struct trace_event *host)
{
	static atomic_bool has_told;

	if (call->kernel_count && !atomic_exchange(&has_told, true))
		link_note("Kernels in command buffers are counted without their time, as OpenCL "
			  "times only the whole buffer.");
	for (size_t i = 0; i < call->kernel_count; i++) {
		const struct recorded_kernel *kernel = &call->kernels[i];
		struct command command =
			command_of(call, kernel->queue ? kernel->queue : call->queue, event, host);

		command.why_untimed = IN_COMMAND_BUFFER;
		command.traced.name = command.owned_name = strdup(kernel->name);
		next.clRetainEvent(event);
		commands_follow_traced(&command);
	}
	next.clReleaseEvent(event);
}

/* An instant on the context's first device. It has no name if that is unknown. */
static struct trace_event instant_in(cl_context context, Acu__TraceKind kind, const char *name,
				     int64_t now_ns)
{
	cl_device_id devices[64];

	if (!context ||
	    next.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(devices), devices, NULL))
		return (struct trace_event){ 0 };
	return (struct trace_event){
		.traits = { find_device, (uintptr_t)opencl_root_device(devices[0]),
			    queue_number_context(context), .kind = kind },
		.name = name,
		.start_ns = now_ns,
		.end_ns = now_ns,
	};
}

static void add_context(cl_context context, int64_t now_ns)
{
	const struct trace_event event =
		instant_in(context, KIND(CONTEXT), "context created", now_ns);

	if (event.name)
		trace_add(&event);
}

struct allocation {
	struct trace_event event;
	unsigned session;
};

static void CL_CALLBACK on_release(cl_mem memory, void *data)
{
	struct allocation *allocation = data;
	struct trace_event *event = &allocation->event;
	(void)memory;

	if (opencl_session_enter(allocation->session)) {
		event->traits.kind = KIND(RELEASE);
		event->start_ns = event->end_ns = trace_now_ns();
		event->correlation = 0;
		if (trace_is_on())
			trace_add(event);
		opencl_session_leave();
	}
	free(allocation);
}

static void add_allocation(cl_mem memory, const struct trace_event *host, unsigned session)
{
	cl_context context;
	cl_mem whole;
	size_t bytes;

	/* An image of a buffer has no memory of its own. */
	if (!memory || !(trace_has(KIND(ALLOCATION)) || trace_has(KIND(RELEASE))) ||
	    next.clGetMemObjectInfo(memory, CL_MEM_CONTEXT, sizeof(cl_context), &context, NULL) ||
	    next.clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof(bytes), &bytes, NULL) ||
	    next.clGetMemObjectInfo(memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &whole,
				    NULL) ||
	    whole)
		return;

	struct trace_event event =
		instant_in(context, KIND(ALLOCATION), "device memory", host->end_ns);
	struct allocation *allocation = event.name ? malloc(sizeof(*allocation)) : NULL;
	if (!allocation)
		return;
	event.bytes = bytes;
	event.correlation = host->correlation;
	trace_add(&event);
	*allocation = (struct allocation){ event, session };
	if (next.clSetMemObjectDestructorCallback(memory, on_release, allocation))
		free(allocation);
}

bool traced_call(struct call *call)
{
	static _Atomic uint64_t last_correlation;
	unsigned session = opencl_session_for_trace();
	enum role role = call->rule->role;

	if (!session || !trace_has(KIND(GAP)) || !trace_is_on())
		return false;

	struct trace_event host = { { .kind = role == WAIT ? KIND(SYNC) : KIND(RUNTIME),
				      .thread = trace_thread() },
				    call->rule->name,
				    .start_ns = trace_now_ns(),
				    .correlation = ++last_correlation };
	bool is_followed = role >= COPY && trace_has(kind_of_command(call));
	bool counts_kernels = role == COMMAND_BUFFER && link_is_for_dispatch_counts();
	cl_event marker =
		is_followed && role == COMMAND_BUFFER && !counts_kernels ? mark_start(call) : NULL;
	cl_event event = NULL;

	/* The call may block until another thread has ended the session, so it runs outside it. */
	if (is_followed)
		event = call_enqueue(call);
	else
		call_pass_on(call);
	host.end_ns = trace_now_ns();

	const cl_int *status = call_polled_status(call);
	bool is_in_session = opencl_session_enter(session);
	if (marker && !(event && is_in_session))
		next.clReleaseEvent(marker);
	if (!is_in_session) {
		if (event)
			next.clReleaseEvent(event);
		return true;
	}
	host.traits.found_nothing = status && *status > CL_COMPLETE;
	trace_add(&host);
	if (role == NEW_CONTEXT)
		add_context((cl_context)call->result, host.end_ns);
	else if (role == NEW_MEMORY)
		add_allocation((cl_mem)call->result, &host, session);
	else if (event && counts_kernels)
		count_kernels(call, event, &host);
	else if (event)
		follow_command(call, event, marker, &host);
	if (role == CLEANUP || exit_has_ended())
		delivery_after_cleanup();
	opencl_session_leave();
	return true;
}
