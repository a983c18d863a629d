/* The names of runtime and driver calls, as a program writes them. The caller serialises this. */
#pragma once

#include "agent/cuda/driver/api.h"

struct call_name {
	const char *text;
	/* It waits for the device. */
	bool waits;
};

/* Never NULL. */
const struct call_name *call_names_find(bool is_driver, CUpti_CallbackId id);
