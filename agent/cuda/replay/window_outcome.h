/* What becomes of a recorded window whose work has finished, and what later windows learn from it.
 */
#pragma once

#include "agent/cuda/replay/measurement.h"

struct window_outcome {
	struct measurement *measurement;
	/* From its opening to the end of its work. */
	int64_t age_ns;
	bool has_nodes;
	bool has_host_copies;
	/* These two are for the close to update. */
	bool blames_host_copies;
	int64_t mean_launch_ns;
};

/* Proves, replays and reports. */
void window_outcome_close(struct window_outcome *outcome);
