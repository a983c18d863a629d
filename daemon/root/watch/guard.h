/* Looks out for other users' processes on a device, from now until guard_destroy(). */
#pragma once

#include "daemon/root/watch/watch.h"

struct guard *guard_create(struct watch *watch, const struct caller *caller, const char *uuid);
void guard_destroy(struct guard *guard);

/*
 * Looks again. NULL only if no other user can have been on the device since the guard was made.
 * The reason is a clause that lasts, and names nobody.
 */
const char *guard_refusal(struct guard *guard);
