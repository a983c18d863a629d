/*
 * After a restart, an earlier supervisor may still be finishing its sessions. It keeps its status
 * in a file among the session folders, through which the one that listens can list and end them.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "service.pb-c.h"

struct predecessor {
	/* The start of the paths of its files. */
	char *stem;
	/* As root may see it. */
	Acu__Status *status;
};

/* Of struct predecessor: those that still run. The files of the others are removed. */
GPtrArray *predecessors_read(const char *folder);

/* The highest number of their sessions, or 0. */
uint64_t predecessors_last_id(const char *folder);

bool predecessors_ask_to_end(const struct predecessor *predecessor, uint64_t session, uid_t asker);

/* These are for the predecessor itself. */
void predecessors_publish(const char *folder, const Acu__Status *status);
bool predecessors_is_asked_to_end(const char *folder, uint64_t session, uid_t *asker);
void predecessors_withdraw(const char *folder);
