/* Commands that run while the program goes on. Their events are polled for their times. */
#pragma once

#include "agent/opencl/layer.h"
#include "agent/trace/event.h"

struct followed_command {
	cl_event event;
	/* With the times of the call that enqueued it. */
	struct trace_event command;
	/* These two may be NULL. The command starts when the marker ends. */
	char *owned_name;
	cl_event start_marker;
	/* The event's times are not this command's. Only for dispatch counts, which add up times.
	 */
	bool is_only_counted;
};

/* Starts polling in the background, and finishes the trace when the process exits. */
void commands_start(void);

/* The program has learnt that commands have finished. */
void commands_on_wait(void);

/* A call of the program that starts now. */
struct trace_event commands_begin_call(const char *name, Acu__TraceKind kind);

/* A command, as yet without a name, that the call has put on the queue. */
struct trace_event commands_on(cl_command_queue queue, Acu__TraceKind kind,
			       const struct trace_event *call);

/* Fit to be an event's `find_device`. */
const Acu__DevicePlan *commands_find_device(uintptr_t handle);

/* Takes over the name and one reference to each event. */
void commands_follow(const struct followed_command *followed);
