/* What the user gets once a session is over: notices, pages and an exit status. */
#pragma once

#include "client/run/session_state.h"

void outcome_announce(const struct session *session);

bool outcome_print(const struct session *session, GError **error);

/* An exit status, or a signal's number negated. */
int outcome_exit_status(const struct session *session, bool has_printed);
