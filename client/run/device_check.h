/* Finds the numbers in --devices that no device has, before the program runs. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "client/cli/options.h"
#include "session.pb-c.h"

/* Warns of each, and fails if that is all of them. It passes where the devices are unknown. */
bool device_check(const struct options *options, const Acu__SessionGrant *grant, GError **error);
