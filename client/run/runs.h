/* The runs of the program: one, or several for application replay and --repeat-for. */
#pragma once

#include "client/run/session_state.h"

bool runs_fork(struct session *session, GError **error);

bool runs_ended_by_acu(const struct session *session);

int runs_wait_status(const struct session *session);

/* Returns true once the target runs again. */
bool runs_start_next(struct session *session, int signal_fd);
