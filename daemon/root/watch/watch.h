/* Who is on each device, and which processes belong to which session. */
#pragma once

#include "daemon/root/caller.h"
#include "daemon/root/watch/occupancy.h"

#define WHY_UNMANAGED "the driver's management library does not list the device"
#define WHY_NO_LIST "the driver does not tell acud who is on the device"

struct watch {
	struct event_base *loop;
	struct owners *owners;
	/* Both NULL until the probes are of use. */
	struct probes *probes;
	GError *why_no_probes;
	/* Of struct managed_device and of struct occupancy. NULL while nobody needs them. */
	GPtrArray *devices, *occupancies;
	/* By caller. */
	GHashTable *notifiers;
	/* A look at every device while there are sessions. */
	struct event *round;
	/* A look at a leased device soon after someone opens it. */
	struct event *opener_check;
};

struct watch *watch_create(struct event_base *loop);
void watch_destroy(struct watch *watch);

/* "BPF", or what is used instead and why. Loads the BPF programs now, before the first lease. */
const char *watch_method(struct watch *watch);

void watch_add_session(struct watch *watch, const struct caller *caller);
void watch_remove_session(struct watch *watch, const struct caller *caller);

void watch_on_request(struct watch *watch, const struct caller *caller,
		      const Acu__WatchRequest *request);

/* Loads now what the first lease would have to wait for. */
void watch_expect_lease(struct watch *watch);

void watch_on_lease(struct watch *watch, const char *uuid, bool is_held);

/* NULL if a process of the session is shown to have a context on the device. The reason lasts. */
const char *watch_why_not_on_device(struct watch *watch, const struct caller *caller,
				    const char *uuid);

/* Opens the devices if need be. NULL for an unknown one. */
struct occupancy *watch_find(struct watch *watch, const char *uuid);

/* Calls nest. Without probes or a node, `occupancy->followed` stays 0. */
void watch_follow(struct watch *watch, struct occupancy *occupancy);
void watch_stop_following(struct watch *watch, struct occupancy *occupancy);

/* Hands the probes' openings to the occupancies. False if no device is followed. */
bool watch_collect_openers(struct watch *watch);
