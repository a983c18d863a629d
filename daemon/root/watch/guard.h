/* The rest of the guard's interface is in watch.h. */
#pragma once

#include "daemon/root/caller.h"
#include "daemon/root/watch/device_list.h"

#define WHY_UNMANAGED "the driver's management library does not list the device"
#define WHY_NO_LIST "the driver does not tell acud who is on the device"

struct guard *guard_start(struct event_base *loop, struct device_list *device_list,
			  const struct caller *caller, const char *uuid);
