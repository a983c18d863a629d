#include "agent/opencl/enqueue.h"

#include <pthread.h>
#include <stdlib.h>

#include "agent/filter.h"
#include "agent/link.h"
#include "agent/opencl/device.h"
#include "agent/opencl/events.h"
#include "agent/opencl/isolation.h"
#include "agent/opencl/kernel.h"
#include "agent/opencl/queue.h"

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

static bool is_profiling(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, join_session);
	return has_joined && filter_is_on_for_launch();
}

static const struct function *function_of(cl_kernel kernel)
{
	char *name = kernel_name_of(kernel);
	const struct function *function = name ? function_intern(name) : NULL;

	free(name);
	return function;
}

static int64_t memory_size_of(cl_kernel kernel, cl_device_id device,
			      cl_kernel_work_group_info query)
{
	cl_ulong bytes;

	return next.clGetKernelWorkGroupInfo(kernel, device, query, sizeof(bytes), &bytes, NULL)
		       ? RESOURCE_UNKNOWN
		       : (int64_t)bytes;
}

/* OpenCL gives only the total, but that of a kernel with no arguments yet is the static part. */
static int64_t static_local_bytes(cl_kernel kernel, cl_device_id device, const char *name)
{
	cl_program program;

	if (next.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(program), &program, NULL))
		return RESOURCE_UNKNOWN;

	cl_kernel fresh = next.clCreateKernel(program, name, &(cl_int){ 0 });
	if (!fresh)
		return RESOURCE_UNKNOWN;

	int64_t bytes = memory_size_of(fresh, device, CL_KERNEL_LOCAL_MEM_SIZE);
	next.clReleaseKernel(fresh);
	return bytes;
}

static void describe_memory(Acu__Resources *resources, cl_kernel kernel, cl_device_id device,
			    const char *name)
{
	int64_t total = memory_size_of(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE);
	int64_t fixed = total > 0 ? static_local_bytes(kernel, device, name) : total;

	resources->stack_bytes_per_thread =
		memory_size_of(kernel, device, CL_KERNEL_PRIVATE_MEM_SIZE);
	if (fixed < 0 || fixed > total)
		return;
	resources->static_shared_bytes = fixed;
	resources->dynamic_shared_bytes = total - fixed;
}

/* Returns NULL for a launch that is not to be profiled. */
static const Acu__DevicePlan *describe(struct launch *launch, const struct enqueue_call *call,
				       bool *may_be_counted)
{
	cl_device_id device;

	if (!work_range_is_valid(call->range) ||
	    next.clGetCommandQueueInfo(call->queue, CL_QUEUE_DEVICE, sizeof(device), &device, NULL))
		return NULL;

	const Acu__DevicePlan *plan = opencl_device_plan(device);
	const struct function *function = plan ? function_of(call->kernel) : NULL;
	if (!function)
		return NULL;

	/* A device that is left out may share its threads with one that is counted. */
	*may_be_counted = plan->passes || plan->is_excluded;

	struct queue_identity identity = queue_identify(call->queue);
	launch->device = plan->device;
	launch->function = function->id;
	launch->context = identity.context;
	launch->stream = identity.stream;
	launch->thread_count =
		kernel_shape_of(call->kernel, device, call->range, launch->grid, launch->block);

	/* An empty range runs nothing. */
	if (!launch->thread_count || !filter_accepts(plan, function, launch))
		return NULL;
	describe_memory(&launch->resources, call->kernel, device, function->symbol);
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
		launch.shortfall =
			isolation_begin(call->queue, call->wait_count, call->waits, &launch);

	bool is_isolated = plan && plan->passes && !launch.shortfall;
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

void enqueue_install(cl_icd_dispatch *hooks)
{
	hooks->clEnqueueNDRangeKernel = enqueue_range;
	hooks->clEnqueueTask = enqueue_task;
}
