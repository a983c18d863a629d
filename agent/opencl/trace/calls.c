#include "agent/opencl/trace/calls.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "agent/base/exit.h"
#include "agent/link/link.h"
#include "agent/opencl/any_call.h"
#include "agent/opencl/device.h"
#include "agent/opencl/kernel.h"
#include "agent/opencl/queue.h"
#include "agent/opencl/trace/buffer_runs.h"
#include "agent/opencl/trace/call_table.h"
#include "agent/opencl/trace/commands.h"
#include "agent/opencl/waits.h"
#include "agent/session/session.h"
#include "agent/trace/delivery.h"
#include "agent/trace/trace.h"

#define KIND(name) ACU__TRACE_KIND__TRACE_##name

enum role {
	PLAIN,
	/* What programs do after their last wait. */
	CLEANUP,
	WAIT,
	POLL,
	NEW_CONTEXT,
	/* These enqueue a command. */
	RANGE_KERNEL,
	TASK,
	COPY,
	BOX_COPY,
	FILL,
};

struct call {
	enum role role;
	const char *command;
	unsigned size_place;
	unsigned event_place;
	any_call below;
};

/* Only parts of it are used, so a leak checker in the target would report the rest. */
static const Acu__Welcome *welcome __attribute__((used));

static void join_session(void)
{
	welcome = link_greet("opencl");
	if (!welcome || !welcome->settings->trace_kinds)
		return;
	session_join_trace(welcome->settings);
	commands_start();
}

static Acu__TraceKind kind_of_command(enum role role)
{
	if (role == FILL)
		return KIND(FILL);
	return role == COPY || role == BOX_COPY ? KIND(COPY) : KIND(KERNEL);
}

static uint64_t size_of(const struct call *call, const uintptr_t *words)
{
	const size_t *box = (const size_t *)words[call->size_place];

	if (call->role == BOX_COPY)
		return box[0] * box[1] * box[2];
	return call->size_place ? words[call->size_place] : 0;
}

/* The call has succeeded, so its arguments are valid. */
static void follow_command(const struct call *call, const uintptr_t *words, cl_event event,
			   const struct trace_event *host)
{
	cl_command_queue queue = (cl_command_queue)words[0];
	struct followed_command followed = {
		event, .command = commands_on(queue, kind_of_command(call->role), host)
	};
	struct trace_event *command = &followed.command;
	struct work_range range = { 1, &(size_t){ 1 }, &(size_t){ 1 } };

	command->name = call->command;
	command->bytes = size_of(call, words);
	if (call->role == RANGE_KERNEL)
		range = (struct work_range){ (cl_uint)words[2], (const size_t *)words[4],
					     (const size_t *)words[5] };
	if (!call->command)
		command->name = followed.owned_name = kernel_name_of((cl_kernel)words[1]);
	if (!call->command && work_range_is_valid(range))
		kernel_shape_of((cl_kernel)words[1], queue_device(queue), range,
				command->traits.grid, command->traits.block);
	commands_follow(&followed);
}

static void add_context(cl_context context, int64_t now_ns)
{
	cl_device_id devices[64];

	if (context &&
	    !next.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(devices), devices, NULL))
		trace_add(&(struct trace_event){
			.traits = { commands_find_device, (uintptr_t)opencl_root_device(devices[0]),
				    queue_number_context(context), .kind = KIND(CONTEXT) },
			.name = "context created",
			.start_ns = now_ns,
			.end_ns = now_ns,
		});
}

static bool found_nothing(const uintptr_t *words)
{
	const cl_int *status = waits_polled_status(words);

	return status && *status > CL_COMPLETE;
}

static uintptr_t trace_and_pass_on(const struct call *call, const char *name, uintptr_t *words)
{
	bool is_followed = call->role >= RANGE_KERNEL && trace_has(kind_of_command(call->role));
	cl_event *program_event = is_followed ? (cl_event *)words[call->event_place] : NULL;
	cl_event event = NULL;
	struct trace_event host =
		commands_begin_call(name, call->role == WAIT ? KIND(SYNC) : KIND(RUNTIME));

	if (is_followed && !program_event)
		words[call->event_place] = (uintptr_t)&event;

	uintptr_t result = call->below(WORDS(STORED_WORD));
	int saved_errno = errno;
	if (is_followed)
		words[call->event_place] = (uintptr_t)program_event;
	host.end_ns = trace_now_ns();
	host.traits.found_nothing = call->role == POLL && !(cl_int)result && found_nothing(words);
	trace_add(&host);
	if (call->role == NEW_CONTEXT)
		add_context((cl_context)result, host.end_ns);
	if (is_followed && !(cl_int)result) {
		if (program_event)
			next.clRetainEvent(event = *program_event);
		follow_command(call, words, event, &host);
	}
	if (call->role == CLEANUP || exit_has_ended())
		delivery_after_cleanup();
	errno = saved_errno;
	return result;
}

static uintptr_t pass_on(const struct call *call, const char *name, uintptr_t *words)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, join_session);
	if (!trace_has(KIND(GAP)) || !trace_is_on())
		return call->below(WORDS(STORED_WORD));
	return trace_and_pass_on(call, name, words);
}

TRACED_CALLS(DEFINE_HOOK)

void traced_calls_install(cl_icd_dispatch *hooks)
{
	TRACED_CALLS(INSTALL_HOOK)
	command_buffers_install(hooks, buffer_runs_trace);
	waits_install(hooks, commands_on_wait);
}
