/* Which way to a device's counters a session takes. */
#pragma once

#include "daemon/user/devices/platform.h"
#include "sampling.pb-c.h"

struct route_question {
	const struct usable_backend *usable;
	const Acu__DeviceReport *report;
	Acu__Settings__CounterAccess access;
	/* What the supervisor said of the device, if route_needs_inspection(). */
	const Acu__SamplingAnswer *inspection;
};

bool route_needs_inspection(const struct route_question *question);

/* The error is a clause. */
struct counter_source *route_open(const struct route_question *question, GError **error);
