/*
 * CUPTI's PC sampling in each context. It can place the samples of a function only if it was
 * enabled at that function's first launch, so between passes it stands by, which takes no hardware.
 * All of this needs the gate.
 */
#pragma once

#include "agent/cuda/api.h"

struct sampling_setup {
	/* Cheaper for single launches, but any launch then takes the hardware if that is free. */
	bool is_serial;
	unsigned exponent;
	size_t buffer_bytes;
};

/* Does nothing if it is set up like that already, unless `renews`. */
bool sampling_set_up(CUcontext context, struct sampling_setup setup, bool renews);
void sampling_stand_by(CUcontext context);

/* Before the context ends, or with NULL, before CUPTI or the process does. */
void sampling_leave(CUcontext context);

/* For cuptiPCSamplingGetData(). NULL until something is set up. */
CUpti_PCSamplingData *sampling_batch(void);
