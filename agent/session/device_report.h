/* Describes a device to the worker. */
#pragma once

#include "agent.pb-c.h"

#define DEVICE_MAX_ATTRIBUTES 64

struct device_report {
	Acu__DeviceReport message;
	Acu__Attribute attributes[DEVICE_MAX_ATTRIBUTES];
	Acu__Attribute *pointers[DEVICE_MAX_ATTRIBUTES];
};

void device_report_init(struct device_report *report, const char *runtime, unsigned ordinal);

/* `name` is not copied. */
void device_report_add(struct device_report *report, const char *name, double value);

/* Returns the worker's plan for message_free(), or NULL. */
Acu__DevicePlan *device_report_send(struct device_report *report);
