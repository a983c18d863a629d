/* Commands that run while the program goes on. Their events are polled for their times. */
#pragma once

#include "agent/opencl/call.h"
#include "agent/trace/event.h"

struct command {
	cl_event event;
	/* Why the event's times are not this command's, or NULL. */
	const char *why_untimed;
	/* In a profile: its key among the timed launches. */
	uint64_t key;
	/* In a trace: with the times of the call that enqueued it. */
	struct trace_event traced;
	/* These two may be NULL. The command starts when the marker ends. */
	char *owned_name;
	cl_event start_marker;
};

/* Polls in the background, and delivers what has finished when the process exits. */
void commands_start(bool is_trace);

/* Waits for the commands for as long as one ends within `patience_ns`, and abandons the rest. */
void commands_stop(int64_t patience_ns);

/* Go around all that is done for a profiled launch, so that a death in between is not silent. */
void commands_hold(void);
void commands_release(size_t count);

/* These two take over the name and one reference to each event. */
void commands_follow_traced(const struct command *command);
void commands_follow_launch(cl_event event, const struct launch *launch, bool is_timed);

/*
 * Reports the commands that have finished, and returns whether any are left. With a reason, it
 * abandons every command, and does not ask the runtime about any.
 */
bool commands_collect(const char *why_abandoned);

/* The program has learnt that commands have finished. Safe outside a session. */
void commands_on_wait(bool is_under_runtime);

/* Whether the command has ended, well or badly. */
bool event_has_ended(cl_event event);

/* Zeros if the command failed or was not timed. */
void event_read_times(cl_event event, uint64_t *start_ns, uint64_t *end_ns);
