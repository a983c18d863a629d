/* The session's launch filter, and what it has seen, for explaining a result with no launches. */
#pragma once

#include <glib.h>

#include "proto/session_memory.h"
#include "session.pb-c.h"

struct sightings {
	struct launch_filter filter;
	/* The memory behind filter.counts, if those are set. */
	int counts_fd;
	struct session_memory *memory;
	/* Of Acu__Function, which the recorder owns, and of Acu__Range. */
	GPtrArray *functions;
	size_t function_bytes;
	GPtrArray *ranges;
};

/* Makes the counts that every agent maps. Call sightings_finish() in any case. */
bool sightings_init(struct sightings *sightings, const Acu__Filter *rules, GError **error);
void sightings_finish(struct sightings *sightings);

/* Clears the counts, for another run of the program. */
void sightings_restart(struct sightings *sightings);

void sightings_add_function(struct sightings *sightings, const Acu__Function *function);
void sightings_add_range(struct sightings *sightings, const Acu__Range *range);

/* For message_free(). */
Acu__FilterStats *sightings_tally(const struct sightings *sightings);
