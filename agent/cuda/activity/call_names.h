/* The names of runtime and driver calls, as a program writes them. The caller serialises this. */
#pragma once

#include "agent/cuda/driver/api.h"

struct call_name {
	const char *text;
	/* It waits for the device. */
	bool waits;
};

struct call_names {
	/* By whether they are the driver's, then by id. */
	struct call_name known[2][CALLBACK_ID_LIMIT];
};

/* Never NULL. */
const struct call_name *call_names_find(struct call_names *names, bool is_driver,
					CUpti_CallbackId id);

void call_names_finish(struct call_names *names);
