/* What the source passes have read of one launch. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "agent.pb-c.h"

struct source_entry {
	uint32_t binary;
	uint32_t offset;
	const Acu__Function *function;
	bool is_sample;
	bool is_not_issued;
	/* An InstructionCounter, or for a sample the id of its StallReason. */
	uint32_t counter;
	uint64_t value;
};

struct source_outcome {
	bool is_read;
	/* Why not, or NULL if nobody has said. It lasts. */
	const char *missing_reason;
	/* The pass was made, and did not give what it should have. */
	bool has_failed;
};

/* Starts out zeroed. */
struct source_counters {
	/* Of struct source_entry, or NULL. */
	GArray *entries;
	struct source_outcome counts;
	struct source_outcome samples;
	bool has_accesses;
	uint32_t interval_cycles;
	uint64_t dropped_samples;
};

void source_counters_finish(struct source_counters *source);

/* Takes from `other` each pass that `source` has not read. */
void source_counters_add(struct source_counters *source, const struct source_counters *other);

/* Gives a reason, if it is not empty, to each pass that has neither readings nor a reason. */
void source_counters_explain(struct source_counters *source, const char *why);

/* For message_free(). Sorts the entries. Each pass must be read or explained. */
Acu__SourceCounters *source_counters_to_message(struct source_counters *source);
