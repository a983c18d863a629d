/* The back ends that this machine can use, and the numbering of their devices. */
#pragma once

#include "daemon/backends/backend.h"

struct usable_backend {
	const struct backend *backend;
	struct backend_setup setup;
};

struct platform {
	/* Of struct usable_backend. */
	GPtrArray *usable;
	/* A line for each back end that is absent. */
	GPtrArray *absent;
	/* The devices of each back end. They are listed on first use, as that can wake them. */
	GPtrArray *listings;
};

void platform_init(struct platform *platform);
void platform_finish(struct platform *platform);

/* Fails if a back end is broken or none is usable. */
bool platform_probe(struct platform *platform, GError **error);

struct usable_backend *platform_find(const struct platform *platform, const char *runtime);

struct device_place {
	/* The device's number on this machine, counted across back ends. */
	unsigned index;
	/* -1 if unknown. */
	int link_count;
};

struct device_place platform_place_device(struct platform *platform,
					  const Acu__DeviceReport *device);
