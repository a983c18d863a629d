/* What the counter sources that acud samples have in common. Each starts with this struct. */
#pragma once

#include "daemon/backends/backend.h"

struct sampled_source {
	struct counter_source source;
	const struct backend *backend;
	struct sampling_catalogue *catalogue;
	/* The context route's, which knows every counter's name, unit and description. */
	struct counter_source *known;
};

/* Call sampled_source_close() in any case. */
bool sampled_source_open(struct sampled_source *sampled, const struct backend_setup *usable,
			 const Acu__DeviceReport *device, GError **error);
void sampled_source_close(struct sampled_source *sampled);

/* For their counter_operations. */
void sampled_source_list_stems(struct counter_source *source, GPtrArray *stems);
void sampled_source_list_suffixes(struct counter_source *source, const char *stem,
				  GPtrArray *suffixes);
