/* The interval and the buffer with which a launch's warp samples do not overflow. */
#pragma once

#include "agent/cuda/source/sampling_session.h"

/* `unit_cycles` is the length of the launch in cycles, summed over the compute units. */
struct sampling_setup sampling_rate_for(double unit_cycles, uint32_t fixed_interval_cycles);

/* The longest launch that fits, in those cycles. */
double sampling_rate_capacity(struct sampling_setup setup);
