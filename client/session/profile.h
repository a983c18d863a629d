/* Runs a program under a session, from the first check to the printed page. */
#pragma once

#include "client/sections/selection.h"
#include "client/streams.h"

/* Returns acu's exit status, or a signal's number negated if the target died of it. */
int profile_run(const struct options *options, const struct section_library *library,
		const struct selection *selection, struct streams *streams, GError **error);
