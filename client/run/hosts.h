/* A session's part in a job that spans several hosts. */
#pragma once

#include "client/run/session_state.h"

void hosts_plan(struct session *session);

/* For the connection to call. */
void hosts_on_suspension(void *owner, bool is_suspended);

void hosts_merge(struct session *session, int signal_fd);

/* The ranks are not its children, and its report is for the first acu to merge. */
int hosts_serve(struct session *session, GError **error);
