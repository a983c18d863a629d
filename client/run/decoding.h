/*
 * Adds the code of the measured functions to a report. Each gets a Code record, if only one that
 * says what is missing and why. The work is done by children, each in a process session of its own.
 */
#pragma once

#include <event2/event.h>

#include "client/run/recording.h"

struct decoding;

/* `folder` is NULL if none could be made. The pids of the running children are kept in `pids`. */
struct decoding *decoding_create(struct recording *recording, struct event_base *loop,
				 const char *folder, bool imports_sources, GArray *pids);

/* Begins on the functions so far, with few enough children to leave the program its cores. */
void decoding_advance(struct decoding *decoding);

/* Does the rest, and frees it. A signal that asks acu to end cuts the work short. */
void decoding_complete(struct decoding *decoding, int signal_fd);
