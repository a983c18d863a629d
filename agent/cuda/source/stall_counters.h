/* The stall reasons of the hardware, by the numbers that its samples have. */
#pragma once

#include "agent/cuda/driver/api.h"

/* Sampling must be enabled in the context. */
bool stall_counters_load(CUcontext context);

/* False for a counter that is no stall reason, such as the total. */
bool stall_counters_include(uint32_t id);

/* Adds them to the first message after each load. */
void stall_counters_announce(Acu__SourceValues *message);
