/* The file that a session's report goes to. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct destination {
	int fd;
	/* NULL for a nameless file that lasts only until it has been printed. */
	char *path;
	bool is_new;
};

/* Leaves an existing file as it is for now. `name` may be NULL, and may lack the suffix. */
bool destination_open(struct destination *destination, const char *name, bool may_overwrite,
		      GError **error);

/* The target is running: replaces what the file held with a report's header. */
bool destination_begin(struct destination *destination, GError **error);

/* The target never ran: removes the file if we made it. */
void destination_abandon(struct destination *destination);

void destination_finish(struct destination *destination);

const char *destination_name(const struct destination *destination);
