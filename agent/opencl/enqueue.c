#include "agent/opencl/enqueue.h"

#include <stdlib.h>

#include "agent/callers/callers.h"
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

/* NULL if the launch cannot be put to the filters. */
static const struct function *identify(const Acu__DevicePlan *plan, const char *name)
{
	return plan && name ? function_intern(name) : NULL;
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

static void measure(struct call *call, struct launch *launch, const Acu__DevicePlan *plan)
{
	cl_event event = NULL;

	commands_hold();
	if (!plan->passes || !isolation_run(call, launch))
		isolation_run_outside(call, may_be_counted_on(plan), &event);
	if (event)
		commands_follow_launch(event, launch, true);
	if ((cl_int)call->result)
		filter_take_back();
	commands_release(1);
}

static void profile_kernel(struct call *call)
{
	if (!filter_is_on_for_launch()) {
		isolation_run_outside(call, false, NULL);
		return;
	}

	const Acu__DevicePlan *plan = plan_of(call->queue);
	cl_kernel kernel = (cl_kernel)call->words[1];
	cl_device_id device = queue_device(call->queue);
	char *name = kernel_name_of(kernel);
	struct launch launch = launch_blank();

	/* An empty or invalid range has no threads, and runs nothing. */
	launch.thread_count =
		kernel_shape_of(kernel, device, kernel_range_of(call), launch.grid, launch.block);

	const struct function *function = launch.thread_count ? identify(plan, name) : NULL;
	if (function && is_accepted(&launch, call->queue, plan, function)) {
		kernel_describe_memory(&launch.resources, kernel, device, name);
		measure(call, &launch, plan);
	} else {
		isolation_run_outside(call, may_be_counted_on(plan), NULL);
	}
	if (launch.thread_count && !function && !(cl_int)call->result)
		filter_lose_launch();
	free(name);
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
		if (!filter_is_on_for_launch())
			continue;

		cl_command_queue queue = kernels[i].queue ? kernels[i].queue : call->queue;
		const Acu__DevicePlan *plan = plan_of(queue);
		const struct function *function = identify(plan, kernels[i].name);
		struct launch launch = kernels[i].launch;

		launch.missing_reason = why;
		if (!function || next.clRetainEvent(event))
			filter_lose_launch();
		else if (is_accepted(&launch, queue, plan, function))
			commands_follow_launch(event, &launch, call->rule->role == NATIVE_KERNEL);
		else
			next.clReleaseEvent(event);
	}
	commands_release(1);
	if (event)
		next.clReleaseEvent(event);
}

bool enqueue_profiled(struct call *call)
{
	if (call->rule->role < RANGE_KERNEL || !opencl_session_enter(opencl_session_for_profile()))
		return false;
	callers_look_for_torch();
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
