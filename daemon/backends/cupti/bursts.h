/* Live counters through CUPTI's PM sampling. See struct sampling_operations. */
#pragma once

#include "daemon/backends/sampling.h"

char *burst_twin(const char *chip, const char *stem);
double burst_tracing_bias(const char *chip, const char *stem);

bool burst_start(struct sampled_device *device, const char *const *names, size_t count,
		 const Acu__BurstShape *shape, int64_t *length_ns, GError **error);
bool burst_stop(struct sampled_device *device, GError **error);
bool burst_read(struct sampled_device *device, GArray *times, GArray *values, GError **error);
