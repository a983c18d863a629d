/* NVML, and the libraries that copy it under another prefix. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct management_library {
	const char *path;
	const char *symbol_prefix;
	/* The full name of the function that tells whether a link is up. */
	const char *link_state_function;
	/* Followed by the device's minor number, or by its index if `node_by_index`. */
	const char *node_prefix;
	gboolean node_by_index;
	/* The first major version of the driver that knows pid namespaces, or 0. */
	unsigned translates_pids_since;
	/* Otherwise only clocks and links are read, which HGML is known to have too. */
	gboolean has_all_gauges;
};

/* As backend.add_devices(). Adds nothing if the library is missing or cannot reach its driver. */
void management_add_devices(const struct management_library *library, GPtrArray *devices,
			    bool opens);
