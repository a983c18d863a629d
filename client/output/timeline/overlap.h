/* Divides the time from a process's first work on a device to its last by what is running. */
#pragma once

#include "client/format/json_writer.h"
#include "client/output/timeline/event_writer.h"

enum activity {
	/* Copies and fills too. */
	ACTIVITY_COMPUTE,
	ACTIVITY_COMMUNICATION,
	ACTIVITY_OVERLAPPED,
	ACTIVITY_IDLE,
	/* Nothing was recorded, but during a gap. */
	ACTIVITY_UNKNOWN,
	ACTIVITY_COUNT
};

/* Starts out zeroed. */
struct overlap {
	/* From overlap_expect(). Without communication there are totals, but no tracks. */
	bool has_work;
	bool has_communication;
	uint64_t start_ns, end_ns;

	/* When the last compute, communication and gap so far will have ended. */
	uint64_t until_ns[ACTIVITY_COUNT];
	uint64_t total_ns[ACTIVITY_COUNT];
	uint64_t now_ns;
	enum activity current;
	uint64_t current_since_ns;

	struct event_writer *writer;
	struct place totals_place, places[ACTIVITY_COUNT];
};

/* First, for all the work, in any order. */
void overlap_expect(struct overlap *overlap, enum activity activity, uint64_t start_ns,
		    uint64_t duration_ns);

void overlap_begin(struct overlap *overlap, struct event_writer *writer, uint32_t pid);

/* Then for the work and the gaps, by start. */
void overlap_add(struct overlap *overlap, enum activity activity, uint64_t start_ns,
		 uint64_t duration_ns);

void overlap_end(struct overlap *overlap);

void overlap_append_totals(const struct overlap *overlap, struct json_writer *json);
