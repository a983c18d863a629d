/*
 * Attributes that the program sets for a kernel of which a launch is recorded. Libraries set the
 * limit of dynamic shared memory to what each launch takes, so a replay raises that for its own
 * time. Any other change ends the recording.
 */
#pragma once

#include "agent/cuda/replay/call_log.h"

struct attribute_change {
	/* Or a CUkernel, whose own attributes are overridden for good by those of its function. */
	CUfunction function;
	bool is_of_kernel;
	CUfunction_attribute attribute;
	int value;
};

struct lowered_limit {
	CUfunction function;
	bool is_of_kernel;
	/* The most that a recorded launch takes. */
	int needed_bytes;
	/* While it is raised. */
	int own_bytes;
	bool is_raised;
};

typedef VECTOR(struct lowered_limit) lowered_limits;

/* Before the change is made. False if the log could not be replayed after it. */
bool function_attributes_admit(lowered_limits *limits, const struct call_log *log, CUdevice device,
			       struct attribute_change change);

/* Around a replay. The context must be current. */
void function_attributes_raise(lowered_limits *limits, CUdevice device);
void function_attributes_put_back(lowered_limits *limits, CUdevice device);
