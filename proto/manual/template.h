/* A manual page or a script with gaps, written @NAME@, for what the programs' tables know. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/manual/option.h"

struct template_source {
	const struct option_entry *options;
	size_t option_count;
	/* For the program's own gaps; may be NULL. False if it has none of this name. */
	bool (*fill)(GString *text, const char *name);
};

/* Prints the file that is the one argument, with its gaps filled. Returns an exit status. */
int template_run(const struct template_source *source, int argc, char **argv);
