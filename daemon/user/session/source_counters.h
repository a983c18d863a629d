/* What the source passes have read of one launch. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "agent.pb-c.h"

struct tally_entry {
	uint32_t binary;
	uint32_t offset;
	const Acu__Function *function;
	bool is_sample;
	bool is_not_issued;
	/* An InstructionCounter, or for a sample the id of its StallReason. */
	uint32_t counter;
	uint64_t value;
};

struct tally_outcome {
	bool is_read;
	/* Why not, or NULL if nobody has said. It lasts. */
	const char *missing_reason;
	/* The pass was made, and did not give what it should have. */
	bool has_failed;
};

/* Starts out zeroed. */
struct tally {
	/* Of struct tally_entry, or NULL. */
	GArray *entries;
	struct tally_outcome counts;
	struct tally_outcome samples;
	bool has_accesses;
	uint32_t interval_cycles;
	uint64_t dropped_samples;
};

void tally_finish(struct tally *tally);

/* Takes from `other` each pass that `tally` has not read. */
void tally_add(struct tally *tally, const struct tally *other);

/* Gives a reason, if it is not empty, to each pass that has neither readings nor a reason. */
void tally_explain(struct tally *tally, const char *why);

/* For message_free(). Sorts the entries. Each pass must be read or explained. */
Acu__SourceCounters *tally_to_message(struct tally *tally);
