/* Ctrl-Z, and a scheduler's SIGTSTP: acu stops only once the program has given the counters back.
 */
#pragma once

#include "client/connection/connection.h"

/* From the grant of a session to the end of its connection. */
void suspension_start(struct connection *connection, struct event_base *loop);
void suspension_end(struct connection *connection);

/* The worker has answered. Returns when acu is continued. */
void suspension_on_answer(struct connection *connection);
