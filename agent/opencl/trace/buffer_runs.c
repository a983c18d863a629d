#include "agent/opencl/trace/buffer_runs.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "agent/link/link.h"
#include "agent/opencl/trace/commands.h"
#include "agent/trace/trace.h"

#define KIND(name) ACU__TRACE_KIND__TRACE_##name
#define NAMED_KERNELS_MAX 4

static char *name_of(const struct buffer_run *run)
{
	char *name = NULL;
	FILE *text = open_memstream(&name, &(size_t){ 0 });

	if (!text)
		return NULL;
	fputs("command buffer", text);
	for (size_t i = 0; i < run->kernel_count && i < NAMED_KERNELS_MAX; i++)
		fprintf(text, "%s %s", i ? "," : ":", run->kernels[i].name);
	if (run->kernel_count > NAMED_KERNELS_MAX)
		fprintf(text, " and %zu more", run->kernel_count - NAMED_KERNELS_MAX);
	fclose(text);
	return name;
}

/* PoCL times only a buffer's end. Out of order, a marker could wait for more than the buffer. */
static cl_event mark_start(const struct buffer_run *run)
{
	cl_command_queue_properties flags;
	cl_event marker;

	if (next.clGetCommandQueueInfo(run->queue, CL_QUEUE_PROPERTIES, sizeof(flags), &flags,
				       NULL) ||
	    flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE ||
	    next.clEnqueueMarkerWithWaitList(run->queue, run->wait_count, run->waits, &marker))
		return NULL;
	return marker;
}

static void follow(struct followed_command followed, char *name)
{
	followed.command.name = followed.owned_name = name;
	followed.command.traits.is_in_graph = true;
	next.clRetainEvent(followed.event);
	commands_follow(&followed);
}

static void count_kernels(const struct buffer_run *run, cl_event event,
			  const struct trace_event *host)
{
	static atomic_bool has_told;

	if (run->kernel_count && !atomic_exchange(&has_told, true))
		link_note("Kernels in command buffers are counted without their time, as OpenCL "
			  "times only the whole buffer.");
	for (size_t i = 0; i < run->kernel_count; i++) {
		const struct recorded_kernel *kernel = &run->kernels[i];
		cl_command_queue queue = kernel->queue ? kernel->queue : run->queue;

		follow((struct followed_command){ event, commands_on(queue, KIND(KERNEL), host),
						  .is_only_counted = true },
		       strdup(kernel->name));
	}
}

cl_int buffer_runs_trace(const struct buffer_run *run, cl_event *program_event)
{
	Acu__TraceKind kind = run->kernel_count ? KIND(KERNEL) : KIND(COPY);

	if (!trace_has(KIND(GAP)) || !trace_is_on())
		return command_buffers_pass_on(run, program_event);

	bool is_timed = trace_has(kind) && !link_is_for_dispatch_counts();
	struct trace_event host = commands_begin_call("clEnqueueCommandBufferKHR", KIND(RUNTIME));
	cl_event marker = is_timed ? mark_start(run) : NULL, event = NULL;
	cl_int status = command_buffers_pass_on(run, &event);

	host.end_ns = trace_now_ns();
	trace_add(&host);
	if (status) {
		if (marker)
			next.clReleaseEvent(marker);
		return status;
	}
	if (is_timed)
		follow((struct followed_command){ event, commands_on(run->queue, kind, &host),
						  .start_marker = marker },
		       name_of(run));
	else if (link_is_for_dispatch_counts())
		count_kernels(run, event, &host);
	if (program_event)
		*program_event = event;
	else
		next.clReleaseEvent(event);
	return CL_SUCCESS;
}
