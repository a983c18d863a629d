/* Device-wide counters through CUPTI's PM sampling. */
#pragma once

#include "daemon/backends/sampling.h"

extern const struct sampling_operations cupti_sampling;
