/* A counter source on CUPTI's host API, which needs neither a GPU nor a driver. */
#pragma once

#include "daemon/backends/backend.h"

struct counter_source *cupti_counters_open(const struct backend_setup *setup,
					   const Acu__DeviceReport *device, GError **error);
