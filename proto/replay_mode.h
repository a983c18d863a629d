/* What the replay modes have in common. */
#pragma once

#include <stdbool.h>

#include "report.pb-c.h"

/* The program runs once for each pass. */
static inline bool replay_mode_reruns(Acu__Settings__ReplayMode mode)
{
	return mode == ACU__SETTINGS__REPLAY_MODE__APPLICATION ||
	       mode == ACU__SETTINGS__REPLAY_MODE__APP_RANGE;
}

static inline bool replay_mode_measures_ranges(Acu__Settings__ReplayMode mode)
{
	return mode == ACU__SETTINGS__REPLAY_MODE__RANGE ||
	       mode == ACU__SETTINGS__REPLAY_MODE__APP_RANGE;
}
