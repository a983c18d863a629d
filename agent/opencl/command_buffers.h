/* The kernels in command buffers (cl_khr_command_buffer), whose calls bypass the dispatch table. */
#pragma once

#include "agent/opencl/layer.h"
#include "agent/session/launch.h"

struct recorded_kernel {
	char *name;
	/* NULL for the queue that the buffer runs on. */
	cl_command_queue queue;
	/* Its shape and resources. */
	struct launch launch;
};

/* A call of clEnqueueCommandBufferKHR(). */
struct buffer_run {
	const struct recorded_kernel *kernels;
	size_t kernel_count;
	/* The first that it runs on. */
	cl_command_queue queue;
	cl_uint wait_count;
	const cl_event *waits;
	/* For command_buffers_pass_on(). */
	const struct command_buffer *buffer;
	cl_uint queue_count;
	cl_command_queue *queues;
};

/* `on_run` takes the place of each such call. */
void command_buffers_install(cl_icd_dispatch *hooks,
			     cl_int (*on_run)(const struct buffer_run *run, cl_event *event));

cl_int command_buffers_pass_on(const struct buffer_run *run, cl_event *event);
