/* Launches that run while the program goes on. Their events are polled for their durations. */
#pragma once

#include "agent/opencl/layer.h"
#include "agent/session/launch.h"

/* Starts polling in the background, until the process exits. */
void events_start(void);

/* Go around all that is done for a profiled launch, so that a death in between is not silent. */
void events_begin_launch(void);
void events_end_launch(void);

/* Takes over one reference to the event. */
void events_watch(cl_event event, const struct launch *launch);

/* The same, for an event that covers more than the launch. Its missing_reason says so. */
void events_watch_untimed(cl_event event, const struct launch *launch);

/* Reports the launches that have finished, and returns whether any are left. */
bool events_collect(void);

/* Whether the command has ended, well or badly. */
bool event_has_ended(cl_event event);

/* Zeros if the command failed or was not timed. */
void event_read_times(cl_event event, uint64_t *start_ns, uint64_t *end_ns);
