/* Ends a run or the whole session, so that what was measured still reaches the client. */
#pragma once

#include "daemon/user/session/session.h"

struct shutdown *shutdown_create(struct session *session);
void shutdown_destroy(struct shutdown *shutdown);

/* The program has ended. Answers the client once the agents have left, or were too slow to. */
void shutdown_end_run(struct shutdown *shutdown, bool is_last);

/* To be called whenever a peer has left. */
void shutdown_go_on_if_alone(struct shutdown *shutdown);

/* Flushing will tell the client why the supervisor ended the session. False the second time. */
bool shutdown_note_dismissal(struct shutdown *shutdown, const char *why);

/* Stops reading and drops the agents. Breaks the loop once the rest is sent, or time is up. */
void shutdown_start_flush(struct shutdown *shutdown);
