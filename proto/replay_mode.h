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

/* The mode that measures the same without running the program again. */
static inline Acu__Settings__ReplayMode replay_mode_within_one_run(Acu__Settings__ReplayMode mode)
{
	if (!replay_mode_reruns(mode))
		return mode;
	return replay_mode_measures_ranges(mode) ? ACU__SETTINGS__REPLAY_MODE__RANGE
						 : ACU__SETTINGS__REPLAY_MODE__KERNEL;
}
