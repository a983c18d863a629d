/* Clocks, power, temperature and traffic of one device, through getters of NVML or HGML. */
#pragma once

#include "daemon/backends/nvml/management_api.h"

/* `api` must outlive the result. */
struct gpu_gauges *gpu_gauges_create(const struct management *api, void *handle);
void gpu_gauges_destroy(struct gpu_gauges *gauges);

void gpu_gauges_read(struct gpu_gauges *gauges, struct gauge_reading readings[GAUGE_COUNT]);

/* Only the two clocks and their throttles. */
void gpu_gauges_read_clocks(const struct management *api, void *handle,
			    struct gauge_reading readings[GAUGE_COUNT]);
