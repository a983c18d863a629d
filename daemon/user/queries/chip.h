/* A chip with no device behind it, as far as a session would get with one. */
#pragma once

#include "daemon/user/devices/device.h"

struct chip {
	struct usable_backend usable;
	char *name;
};

/* An empty name means the first that this machine has. Call chip_finish() if these succeed. */
bool chip_find(struct chip *chip, const char *name, GError **error);
/* The error is a clause. */
bool chip_find_in(struct chip *chip, const struct backend *backend, const char *name, GError **why);
void chip_finish(struct chip *chip);

/* For device_destroy(). The device refers to `request`. */
struct device *chip_model_device(const struct chip *chip, const Acu__SessionRequest *request,
				 Acu__Settings__CounterAccess access);
