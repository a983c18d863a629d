/* --dry-run: what a session would take, without the program. */
#pragma once

#include "client/cli/options.h"
#include "client/sections/selection.h"

/* Appends the answer to `text`. Returns an exit status. */
int dry_run_append(GString *text, const struct options *options,
		   const struct section_library *library, const struct selection *selection,
		   GError **error);
