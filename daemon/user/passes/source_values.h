/* Turns an agent's readings into a tally, which has the session's numbers for everything. */
#pragma once

#include "daemon/user/session/recorder.h"
#include "daemon/user/session/source_counters.h"
#include "proto/protocol.h"

/* One process's own numbers. */
struct reading_key {
	/* Of Acu__Function. */
	const GPtrArray *functions;
	struct stall_counter {
		bool is_known;
		bool is_not_issued;
		uint32_t reason;
	} stall_counters[STALL_COUNTERS_MAX];
};

/* False for what no agent sends. Call tally_finish() in any case. */
bool readings_to_tally(struct tally *tally, const Acu__SourceValues *readings,
		       struct reading_key *key, struct recorder *recorder);
