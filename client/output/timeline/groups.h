/* The groups of tracks: one for each process, and one for each device that it uses. */
#pragma once

#include "client/output/timeline/allocated.h"
#include "client/output/timeline/iterations.h"
#include "client/output/timeline/overlap.h"

struct group {
	const struct trace_report *origin;
	const Acu__Process *process;
	/* NULL for the process's own group. */
	const Acu__Device *device;
	/* Of a process: the groups of its devices. Otherwise NULL. */
	GPtrArray *devices;
	/* Its number in the timeline, and that of its process's group. See groups_announce(). */
	uint32_t pid;
	uint32_t process_pid;
	struct overlap overlap;
	struct iterations iterations;
	struct allocated allocated;
};

struct groups {
	GHashTable *all;
	/* Of struct group. groups_announce() sorts them by rank. */
	GPtrArray *processes;
	/* The groups of their devices, in that order, once they are announced. */
	GPtrArray *devices;
};

void groups_init(struct groups *groups);
void groups_finish(struct groups *groups);

/* Where the site's events belong. */
struct group *groups_find_or_add(struct groups *groups, const struct trace_site *site);

/* Once all have been added. */
void groups_announce(struct groups *groups, struct event_writer *writer);
