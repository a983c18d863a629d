/* The passes for source counters, which follow those of the plan in a round that replays. */
#pragma once

#include "agent/cuda/replay/measurement.h"

/* Returns why launches may lack some readings, or NULL. */
const char *source_passes_make(const struct replay *replay,
			       bool (*replay_once)(const struct replay *replay));
