/* The occupancy of each device, and the BPF probes that add to it. */
#pragma once

#include "daemon/root/watch/occupancy.h"

struct device_list {
	struct owners *owners;
	/* NULL until device_list_start_probes(), and after it if `why_no_probes`. */
	struct probes *probes;
	GError *why_no_probes;
	/* Of struct managed_device and of struct occupancy. NULL while nobody needs them. */
	GPtrArray *devices;
	GPtrArray *occupancies;
};

void device_list_init(struct device_list *device_list);
void device_list_finish(struct device_list *device_list);

/* Tries once. Loading takes longer than a short session, so it waits until it is of use. */
void device_list_start_probes(struct device_list *device_list);

/* These open the devices if need be. device_list_find() returns NULL for an unknown one. */
const GPtrArray *device_list_occupancies(struct device_list *device_list);
struct occupancy *device_list_find(struct device_list *device_list, const char *uuid);

/* Lets go of the driver unless a device is followed, so that it can be unloaded or reset. */
void device_list_rest(struct device_list *device_list);

/* Calls nest. Without probes or a node, `occupancy->followed` stays 0. */
void device_list_follow(struct device_list *device_list, struct occupancy *occupancy);
void device_list_stop_following(struct device_list *device_list, struct occupancy *occupancy);

/* Hands the probes' openings to the occupancies. False if no device is followed. */
bool device_list_collect_openers(struct device_list *device_list);
