#include "agent/opencl/enqueue.h"

#include <pthread.h>
#include <stdlib.h>

#include "agent/link/link.h"
#include "agent/opencl/command_buffers.h"
#include "agent/opencl/device.h"
#include "agent/opencl/events.h"
#include "agent/opencl/isolation.h"
#include "agent/opencl/kernel.h"
#include "agent/opencl/queue.h"
#include "agent/session/filter.h"

struct enqueue_call {
	cl_command_queue queue;
	cl_kernel kernel;
	struct work_range range;
	const size_t *offset;
	cl_uint wait_count;
	const cl_event *waits;
	bool is_task;
};

/* Only parts of it are used, so a leak checker in the target would report the rest. */
static const Acu__Welcome *welcome __attribute__((used));
static bool has_joined;

/* Not before the first launch, so that a program may still fork after it has listed its devices. */
static void join_session(void)
{
	welcome = link_greet("opencl");
	has_joined = welcome && filter_join(welcome);
	if (has_joined)
		events_start();
}

static bool join_once(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, join_session);
	return has_joined;
}

static bool is_profiling(void)
{
	return join_once() && filter_is_on_for_launch();
}

static const struct function *function_of(cl_kernel kernel)
{
	char *name = kernel_name_of(kernel);
	const struct function *function = name ? function_intern(name) : NULL;

	free(name);
	return function;
}

/* A device that is left out may share its threads with one that is counted. */
static bool may_be_counted_on(const Acu__DevicePlan *plan)
{
	return plan && (plan->passes || plan->is_excluded);
}

static const Acu__DevicePlan *plan_of(cl_command_queue queue)
{
	cl_device_id device = queue_device(queue);

	return device ? opencl_device_plan(device) : NULL;
}

static bool is_accepted(struct launch *launch, cl_command_queue queue, const Acu__DevicePlan *plan,
			const struct function *function)
{
	struct queue_identity identity = queue_identify(queue);

	launch->device = plan->device;
	launch->function = function->id;
	launch->context = identity.context;
	launch->stream = identity.stream;
	return filter_accepts(plan, function, launch);
}

/* Returns NULL for a launch that is not to be profiled. */
static const Acu__DevicePlan *describe(struct launch *launch, const struct enqueue_call *call,
				       bool *may_be_counted)
{
	const Acu__DevicePlan *plan =
		work_range_is_valid(call->range) ? plan_of(call->queue) : NULL;
	const struct function *function = plan ? function_of(call->kernel) : NULL;

	if (!function)
		return NULL;

	cl_device_id device = queue_device(call->queue);
	*may_be_counted = may_be_counted_on(plan);
	launch->thread_count =
		kernel_shape_of(call->kernel, device, call->range, launch->grid, launch->block);

	/* An empty range runs nothing. */
	if (!launch->thread_count || !is_accepted(launch, call->queue, plan, function))
		return NULL;
	kernel_describe_memory(&launch->resources, call->kernel, device, function->symbol);
	return plan;
}

static cl_int pass_on(const struct enqueue_call *call, cl_event *event)
{
	if (call->is_task)
		return next.clEnqueueTask(call->queue, call->kernel, call->wait_count, call->waits,
					  event);
	return next.clEnqueueNDRangeKernel(call->queue, call->kernel, call->range.dimensions,
					   call->offset, call->range.global, call->range.local,
					   call->wait_count, call->waits, event);
}

static cl_int profile_and_pass_on(const struct enqueue_call *call, cl_event *program_event)
{
	struct launch launch = launch_blank();
	bool may_be_counted = false;
	const Acu__DevicePlan *plan =
		is_profiling() ? describe(&launch, call, &may_be_counted) : NULL;
	cl_event event = NULL;

	if (plan)
		events_begin_launch();
	if (plan && plan->passes)
		launch.missing_reason =
			isolation_begin(call->queue, call->wait_count, call->waits, &launch);

	bool is_isolated = plan && plan->passes && !launch.missing_reason;
	bool is_outside = may_be_counted && !is_isolated;
	if (is_outside)
		isolation_outside_begin();
	else if (!is_isolated)
		isolation_disturb();
	if (!plan && !is_outside)
		return pass_on(call, program_event);

	cl_int status = pass_on(call, &event);
	if (is_outside)
		isolation_outside_end(call->queue, status ? NULL : event);
	if (status && plan)
		filter_take_back();
	if (!status && program_event) {
		next.clRetainEvent(event);
		*program_event = event;
	}
	if (is_isolated)
		isolation_end(call->queue, status ? NULL : event, &launch);
	else if (!status && plan)
		events_watch(event, &launch);
	else if (!status)
		next.clReleaseEvent(event);
	if (plan)
		events_end_launch();
	return status;
}

static cl_int enqueue(const struct enqueue_call *call, cl_event *program_event)
{
	hook_depth++;
	cl_int status = profile_and_pass_on(call, program_event);
	hook_depth--;
	return status;
}

static cl_int CL_API_CALL enqueue_range(cl_command_queue queue, cl_kernel kernel,
					cl_uint dimensions, const size_t *offset,
					const size_t *global, const size_t *local,
					cl_uint wait_count, const cl_event *waits, cl_event *event)
{
	return enqueue(&(struct enqueue_call){ queue,
					       kernel,
					       { dimensions, global, local },
					       offset,
					       wait_count,
					       waits,
					       false },
		       event);
}

static cl_int CL_API_CALL enqueue_task(cl_command_queue queue, cl_kernel kernel, cl_uint wait_count,
				       const cl_event *waits, cl_event *event)
{
	static const size_t one = 1;

	return enqueue(
		&(struct enqueue_call){
			queue, kernel, { 1, &one, &one }, NULL, wait_count, waits, true },
		event);
}

/* For commands that cannot be run in isolation. Returns whether isolation must wait for it. */
static bool begin_outside(cl_command_queue queue)
{
	bool is_outside = join_once() && filter_is_on() && may_be_counted_on(plan_of(queue));

	events_begin_launch();
	(is_outside ? isolation_outside_begin : isolation_disturb)();
	return is_outside;
}

/* Takes over the event, which is NULL if the call failed. */
static void end_outside(cl_command_queue queue, bool is_outside, cl_event event,
			cl_event *program_event)
{
	if (is_outside)
		isolation_outside_end(queue, event);
	events_end_launch();
	if (event && program_event)
		*program_event = event;
	else if (event)
		next.clReleaseEvent(event);
}

/* Whether a kernel that has been enqueued is to be profiled. If so, retains the event for it. */
static bool takes(struct launch *launch, cl_command_queue queue, const char *name, cl_event event)
{
	const Acu__DevicePlan *plan = is_profiling() ? plan_of(queue) : NULL;
	const struct function *function = plan ? function_intern(name) : NULL;

	return function && is_accepted(launch, queue, plan, function) && !next.clRetainEvent(event);
}

static cl_int run_buffer(const struct buffer_run *run, cl_event *program_event)
{
	bool is_outside = begin_outside(run->queue);
	cl_event event = NULL;
	cl_int status = command_buffers_pass_on(run, &event);

	for (size_t i = 0; !status && i < run->kernel_count; i++) {
		const struct recorded_kernel *kernel = &run->kernels[i];
		struct launch launch = kernel->launch;

		launch.missing_reason =
			"it ran in a command buffer, whose kernels OpenCL does not time";
		if (takes(&launch, kernel->queue ? kernel->queue : run->queue, kernel->name, event))
			events_watch_untimed(event, &launch);
	}
	end_outside(run->queue, is_outside, status ? NULL : event, program_event);
	return status;
}

static cl_int CL_API_CALL enqueue_native(cl_command_queue queue,
					 void(CL_CALLBACK *function)(void *), void *arguments,
					 size_t size, cl_uint memory_count, const cl_mem *memory,
					 const void **places, cl_uint wait_count,
					 const cl_event *waits, cl_event *program_event)
{
	struct launch launch = launch_blank();
	cl_event event = NULL;

	hook_depth++;

	bool is_outside = begin_outside(queue);
	cl_int status = next.clEnqueueNativeKernel(queue, function, arguments, size, memory_count,
						   memory, places, wait_count, waits, &event);
	launch.missing_reason = "a native kernel may wait for the program, so it is only timed";
	if (!status && takes(&launch, queue, NATIVE_KERNEL_NAME, event))
		events_watch(event, &launch);
	end_outside(queue, is_outside, status ? NULL : event, program_event);
	hook_depth--;
	return status;
}

void enqueue_install(cl_icd_dispatch *hooks)
{
	hooks->clEnqueueNDRangeKernel = enqueue_range;
	hooks->clEnqueueTask = enqueue_task;
	hooks->clEnqueueNativeKernel = enqueue_native;
	command_buffers_install(hooks, run_buffer);
}
