/*
 * The device route. Starting and stopping the samples takes 3 ms, so one burst covers many
 * launches. The GPU idles for a moment between them, and each gets the samples of its time.
 */
#pragma once

#include "daemon/backends/sampling.h"

/* As in sampling_operations. */
bool launch_samples_program(struct sampled_device *device, const char *const *names, size_t count,
			    GError **error);
bool launch_samples_begin(struct sampled_device *device, bool has_only_idled, GArray *values,
			  GError **error);
void launch_samples_end(struct sampled_device *device, bool is_kept, bool is_kernel);
bool launch_samples_drain(struct sampled_device *device, GArray *values, GError **error);
bool launch_samples_pause(struct sampled_device *device, GArray *values, GError **error);
