/* Runs a program under a session, from the first check to the printed page. */
#pragma once

#include "client/run/session_plan.h"

/* Returns acu's exit status, or a signal's number negated if the target died of it. */
int session_run(const struct session_plan *plan, GError **error);
