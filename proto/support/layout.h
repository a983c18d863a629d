/* Finds the product's other parts from the running program, in a build folder or any prefix. */
#pragma once

#include <glib.h>

enum layout_part {
	LAYOUT_DAEMON,
	LAYOUT_AGENT,
	LAYOUT_SECTIONS,
	/* Optional: a link to the toolkit that ./quickstart has found or fetched. */
	LAYOUT_TOOLKIT,
};

/* Returns an absolute path for g_free(), or NULL. */
char *layout_find(enum layout_part part, GError **error);
