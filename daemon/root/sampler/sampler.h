/* The privileged process that reads one device's counters for the supervisor. */
#pragma once

#include <event2/event.h>

#include "daemon/backends/sampling.h"

struct sampler_source {
	const struct sampling_operations *operations;
	/* Either a device and its chip, or why there is none. */
	struct sampled_device *device;
	const char *chip;
	GError *why_no_device;
};

/* Takes over `fd` and what `source` holds. Breaks the loop when the supervisor hangs up. */
struct sampler *sampler_create(struct event_base *loop, int fd, struct sampler_source source);
void sampler_destroy(struct sampler *sampler);

/* Returns an exit status. */
int sampler_run(const char *uuid);
