/* Ends a run or the whole session, so that what was measured still reaches the client. */
#pragma once

#include "daemon/user/session/session.h"

struct ending *ending_create(struct session *session);
void ending_destroy(struct ending *ending);

/* The program has ended. These answer the client once the agents have left, or were too slow to. */
void ending_end_run(struct ending *ending);
void ending_end_session(struct ending *ending);

/* To be called whenever a peer has left. */
void ending_go_on_if_alone(struct ending *ending);

/* The farewell will tell the client why the monitor ended the session. False the second time. */
bool ending_note_dismissal(struct ending *ending, const char *why);

/* Stops reading and drops the agents. Breaks the loop once the rest is sent, or time is up. */
void ending_start_farewell(struct ending *ending);
