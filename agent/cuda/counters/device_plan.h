/* Tells the worker of a device on its first use in a session, and gets its plan. */
#pragma once

#include "agent/cuda/program/program.h"

/* NULL beyond the limit. It may have no plan yet. */
struct device *device_plan_find_device(struct program *program, CUdevice ordinal);

/* Gives the context its device and that its plan, if that spoils no stream capture. */
bool device_plan_fetch(struct context *context);

/* For the fast counters or the guard. NULL if the device has no such plan. */
const Acu__DevicePlan *device_plan_of_group(struct device *device, Acu__CounterGroup group);

/* Whether this run of an application replay leaves the launch without counters. */
bool device_plan_skips(const Acu__DevicePlan *plan, uint32_t ordinal);

/* A trace_device_fn, for the address of a struct device. */
const Acu__DevicePlan *device_plan_for_trace(uintptr_t address);

/* As a session ends. */
void device_plan_forget_all(struct program *program);
