#include "agent/opencl/enqueue.h"

#include <stdlib.h>

#include "agent/opencl/commands.h"
#include "agent/opencl/device.h"
#include "agent/opencl/isolation.h"
#include "agent/opencl/kernel.h"
#include "agent/opencl/queue.h"
#include "agent/opencl/session.h"
#include "agent/session/filter.h"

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
			const char *name)
{
	const struct function *function = name ? function_intern(name) : NULL;
	struct queue_identity identity = queue_identify(queue);

	if (name && !function)
		filter_lose_launch();
	if (!function)
		return false;
	launch->device = plan->device;
	launch->function = function->id;
	launch->context = identity.context;
	launch->stream = identity.stream;
	return filter_accepts(plan, function, launch);
}

/* False for a launch that is not to be profiled. */
static bool describe(struct launch *launch, const struct call *call, const Acu__DevicePlan *plan)
{
	cl_kernel kernel = (cl_kernel)call->words[1];
	cl_device_id device = queue_device(call->queue);
	char *name = kernel_name_of(kernel);

	launch->thread_count =
		kernel_shape_of(kernel, device, kernel_range_of(call), launch->grid, launch->block);

	/* An empty or invalid range runs nothing. */
	bool is_profiled = launch->thread_count && is_accepted(launch, call->queue, plan, name);
	if (is_profiled)
		kernel_describe_memory(&launch->resources, kernel, device, name);
	free(name);
	return is_profiled;
}

static void profile_kernel(struct call *call)
{
	const Acu__DevicePlan *plan = filter_is_on_for_launch() ? plan_of(call->queue) : NULL;
	struct launch launch = launch_blank();

	if (!plan || !describe(&launch, call, plan)) {
		isolation_run_outside(call, may_be_counted_on(plan), NULL);
		return;
	}

	cl_event event = NULL;
	commands_hold();
	if (!plan->passes || !isolation_run(call, &launch))
		isolation_run_outside(call, may_be_counted_on(plan), &event);
	if (event)
		commands_follow_launch(event, &launch, true);
	if ((cl_int)call->result)
		filter_take_back();
	commands_release();
}

/* For commands that cannot run in isolation. Their kernels are judged once they are enqueued. */
static void profile_outside(struct call *call, const struct recorded_kernel *kernels, size_t count,
			    const char *why)
{
	cl_event event;

	commands_hold();
	isolation_run_outside(call, filter_is_on() && may_be_counted_on(plan_of(call->queue)),
			      &event);
	for (size_t i = 0; event && i < count; i++) {
		cl_command_queue queue = kernels[i].queue ? kernels[i].queue : call->queue;
		const Acu__DevicePlan *plan = filter_is_on_for_launch() ? plan_of(queue) : NULL;
		struct launch launch = kernels[i].launch;

		launch.missing_reason = why;
		if (plan && is_accepted(&launch, queue, plan, kernels[i].name) &&
		    !next.clRetainEvent(event))
			commands_follow_launch(event, &launch, call->rule->role == NATIVE_KERNEL);
	}
	commands_release();
	if (event)
		next.clReleaseEvent(event);
}

bool enqueue_profiled(struct call *call)
{
	if (call->rule->role < RANGE_KERNEL || !opencl_session_enter(opencl_session_for_profile()))
		return false;
	if (call->rule->role == COMMAND_BUFFER)
		profile_outside(call, call->kernels, call->kernel_count, IN_COMMAND_BUFFER);
	else if (call->rule->role == NATIVE_KERNEL)
		profile_outside(call,
				&(struct recorded_kernel){ (char *)call->rule->command, NULL,
							   launch_blank() },
				1, "a native kernel may wait for the program, so it is only timed");
	else
		profile_kernel(call);
	opencl_session_leave();
	return true;
}
