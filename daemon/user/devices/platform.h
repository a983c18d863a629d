/* The back ends that this machine can use, and the numbering of their devices. */
#pragma once

#include "daemon/backends/backend.h"

struct platform {
	/* Of struct backend_setup. */
	GPtrArray *usable;
	/* A line for each back end that is absent. */
	GPtrArray *absent;
	/* One that lacks a library, or NULL. Its programs load the agent only to be told why. */
	const struct backend *incomplete;
	const char *why_incomplete;
	/* The devices of each back end. They are listed on first use, as that can wake them. */
	GPtrArray *listings;
};

void platform_init(struct platform *platform);
void platform_finish(struct platform *platform);

/* Fails if a back end is broken or none is usable. */
bool platform_probe(struct platform *platform, GError **error);

struct backend_setup *platform_find(const struct platform *platform, const char *runtime);

/* Of Acu__Variable, for g_ptr_array_unref(): those that have a program load `agent`. */
GPtrArray *platform_injection(const struct platform *platform, char *agent);

/* How a device is connected. A field is 0 if unknown. */
struct topology {
	/* Of its active links. A switch counts as one peer. */
	unsigned peer_count;
	unsigned link_megabytes_per_second;
	unsigned pcie_generation;
	unsigned pcie_lanes;
};

struct device_place {
	/* The device's number on this machine, counted across back ends. */
	unsigned index;
	/* -1 if unknown. */
	int link_count;
	struct topology topology;
};

struct device_place platform_place_device(struct platform *platform,
					  const Acu__DeviceReport *device);

/* Of the back ends that list theirs. False if one that is usable lists none. */
bool platform_count_listed(struct platform *platform, uint32_t *count);
