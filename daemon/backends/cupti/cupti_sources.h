/* The two ways of counting that CUPTI gives a back end. */
#pragma once

#include "daemon/backends/sampling.h"

/* A counter source on CUPTI's host API, which needs neither a GPU nor a driver. */
struct counter_source *cupti_counters_open(const struct backend_setup *setup,
					   const Acu__DeviceReport *device, GError **error);

extern const struct sampling_operations cupti_sampling;
