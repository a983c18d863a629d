/* One launch at a time, on a device whose counters the worker reads from outside the process. */
#pragma once

#include "daemon/user/passes/intake.h"

/* Starts out zeroed. */
struct sample {
	const struct device *device;
	void *attachment;
};

/* Starting again forgets what was counted. These two return false for what no agent asks. */
bool sample_start(struct sample *sample, const struct device *device, pid_t pid,
		  pid_t waiting_thread);
bool sample_record(struct sample *sample, struct intake *intake, struct finished_launch launch);

void sample_finish(struct sample *sample);
