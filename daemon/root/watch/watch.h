/* Who is on each device, and which processes belong to which session. */
#pragma once

#include <stdbool.h>

#include "daemon/root/caller.h"

struct watch *watch_create(struct event_base *loop);
void watch_destroy(struct watch *watch);

/*
 * "BPF", or what is used instead and why. Loads the BPF programs now, and not at the first lease.
 */
const char *watch_method(struct watch *watch);

void watch_add_session(struct watch *watch, const struct caller *caller);
void watch_remove_session(struct watch *watch, const struct caller *caller);

/* A non-zero result ends the session. */
int watch_on_request(struct watch *watch, const struct caller *caller,
		     const Acu__WatchRequest *request);

void watch_on_lease(struct watch *watch, const char *uuid, bool is_held);

/* NULL if a process of the session is shown to have a context on the device. The reason lasts. */
const char *watch_why_not_on_device(struct watch *watch, const struct caller *caller,
				    const char *uuid);

/* Looks out for other users' processes on a device, from now until guard_destroy(). */
struct guard *guard_create(struct watch *watch, const struct caller *caller, const char *uuid);
void guard_destroy(struct guard *guard);

/*
 * Looks again. NULL only if no other user can have been on the device since the guard was made.
 * The reason is a clause that lasts, and names nobody.
 */
const char *guard_refusal(struct guard *guard);
