/* A GPU, and the worker's plan for it. */
#pragma once

#include "agent/cuda/driver/api.h"

/* Every ordinal is below this. */
#define DEVICES_MAX 256

struct device {
	Acu__DevicePlan *plan;
	size_t cache_bytes;
	/* Of all its compute units together, at their highest clock. */
	double cycles_per_ns;
	CUdevice ordinal;
	bool reaches_pageable_memory;
};

/* The current context's device, which the worker hears of on first use. NULL if that fails. */
const struct device *device_of_current(CUcontext context);

/* If so, device_of_current() does nothing that could spoil a stream capture. */
bool device_of_current_is_known(void);

/* A trace_device_fn. */
const Acu__DevicePlan *device_for_trace(uintptr_t ordinal);
