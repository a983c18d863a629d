/* --top: traces the program, and runs it again to profile typical launches of its main kernels. */
#pragma once

#include "client/run/session.h"

/* Returns like session_run(). It adds a section to the selection. */
int top_run(const struct options *options, const struct section_library *library,
	    struct selection *selection, struct streams *streams, GError **error);
