/* One launch at a time, on a device whose counters the worker reads from outside the process. */
#pragma once

#include "daemon/user/passes/intake.h"

/* Starts out zeroed. */
struct process_counters {
	const struct device *device;
	void *attachment;
};

/* Starting again forgets what was counted. These two return false for what no agent asks. */
bool process_counters_start(struct process_counters *process_counters, const struct device *device,
			    pid_t pid, pid_t waiting_thread);
bool process_counters_record(struct process_counters *process_counters, struct intake *intake,
			     struct finished_launch launch);

void process_counters_finish(struct process_counters *process_counters);
