/* Turns an agent's values into source counters, which have the session's numbers for everything. */
#pragma once

#include "daemon/user/session/recorder.h"
#include "daemon/user/session/source_counters.h"
#include "proto/protocol.h"

/* One process's own numbers. */
struct source_ids {
	/* Of Acu__Function. */
	const GPtrArray *functions;
	struct stall_counter {
		bool is_known;
		bool is_not_issued;
		uint32_t reason;
	} stall_counters[STALL_COUNTERS_MAX];
};

/* False for what no agent sends. Call source_counters_finish() in any case. */
bool source_values_read(struct source_counters *source, const Acu__SourceValues *values,
			struct source_ids *key, struct recorder *recorder);
