/* Makes every command queue record timestamps, and hides that from programs that did not ask. */
#pragma once

#include "agent/opencl/call.h"

struct queue_identity {
	/* Both count up from 1, and are 0 for a queue that was made behind the layer's back. */
	uint64_t context;
	uint64_t stream;
};

void queue_install(cl_icd_dispatch *hooks);

struct queue_identity queue_identify(cl_command_queue handle);

/* NULL if the queue is not valid. */
cl_device_id queue_device(cl_command_queue handle);

/* As in a queue_identity. */
uint64_t queue_number_context(cl_context handle);
