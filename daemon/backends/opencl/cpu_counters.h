/* A counter source for CPU devices: what a process's threads did during one launch. */
#pragma once

#include "daemon/backends/backend.h"

struct counter_source *cpu_counters_open(const struct backend_setup *setup,
					 const Acu__DeviceReport *device, GError **error);
