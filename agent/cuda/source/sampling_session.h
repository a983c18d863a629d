/*
 * CUPTI's PC sampling, in the context that has the counters and only while it has them: launches
 * cannot be timed while it is enabled. All of this needs the gate.
 */
#pragma once

#include "agent/cuda/driver/api.h"

struct sampling_setup {
	/* Cheaper for single launches, but any launch then takes the hardware if that is free. */
	bool is_serial;
	unsigned exponent;
	size_t buffer_bytes;
};

/* Does nothing if it is set up like that already, unless `renews`. */
bool sampling_set_up(CUcontext context, struct sampling_setup setup, bool renews);

/* Safe whether or not anything is set up. */
void sampling_leave(void);

/* For cuptiPCSamplingGetData(). NULL until something is set up. */
CUpti_PCSamplingData *sampling_batch(void);
