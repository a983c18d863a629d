/* The driver calls that give a GPU work, and those by which a program learns that it is done. */
#pragma once

#include "agent/cuda/driver/api.h"

struct work_call {
	bool gives_work;
	/* The work is exactly one kernel. */
	bool is_kernel;
	bool waits;
};

/* False if CUPTI refuses one of their callbacks. */
bool work_calls_subscribe(CUpti_SubscriberHandle subscriber);

/* All false until they are subscribed to. */
struct work_call work_calls_find(CUpti_CallbackId id);
