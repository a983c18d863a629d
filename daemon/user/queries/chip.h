/* A chip with no device behind it, as far as a session would get with one. */
#pragma once

#include "daemon/user/devices/device.h"

struct chip {
	struct backend_setup usable;
	const char *name;
};

/* An empty name means the first that this machine has. */
bool chip_find(struct chip *chip, const char *name, GError **error);

/* For device_destroy(). The device refers to `request`. */
struct device *chip_model_device(const struct chip *chip, const Acu__SessionRequest *request,
				 Acu__Settings__CounterAccess access);
