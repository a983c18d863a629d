#include "agent/cuda/source/source_passes.h"

#include "agent/cuda/source/warp_interval.h"
#include "agent/link/link.h"

const char *source_passes_make(const struct replay *replay,
			       bool (*replay_once)(const struct replay *replay))
{
	const struct device *device = round_now.context->device;
	const char *why = device->plan->counts_instructions ? replay->why_no_counts : NULL;
	Acu__Empty empty = ACU__EMPTY__INIT;
	bool is_well = true;

	link_send(AGENT_MESSAGE(PASSES_END, passes_end, &empty));
	/* First, so that the worker has the durations by the time that sampling needs them. */
	if (device->plan->counts_instructions && !why) {
		counters_choose(ACU__SOURCE_PASS__COUNT_INSTRUCTIONS);
		if (!replay_once(replay))
			why = "a launch failed with its instructions patched for counting";
	}
	if (device->plan->samples_warps)
		sampling_rate_begin_window(device);
	while (sampling_rate_next_pass()) {
		counters_choose(ACU__SOURCE_PASS__SAMPLE_WARPS);
		is_well = is_well && replay_once(replay);
	}
	counters_choose(ACU__SOURCE_PASS__NO_SOURCE_PASS);
	return is_well ? why : "a replay pass failed";
}
