#include "daemon/user/devices/source_plan.h"

static const char *why_no_pass(const struct route_question *route, const Acu__Settings *settings,
			       const char *why_no_counters)
{
	if (why_no_counters)
		return g_intern_string(why_no_counters);
	if (route->inspection)
		return "the device route cannot see single instructions";
	return settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__ROTATE
		       ? "it takes a replay, which --replay-mode rotate does not make"
		       : NULL;
}

/* What the user could change comes last, as it would not help against the others. */
static const char *first_reason(const char *users, const char *agents, const char *common)
{
	if (common)
		return common;
	return *agents ? g_intern_string(agents) : users;
}

struct source_plan source_plan_make(const struct route_question *route,
				    const Acu__Settings *settings, const char *why_no_counters)
{
	if (settings && settings->sample_warps && route->usable->backend->lacks_warp_samples)
		return (struct source_plan){ true, "this back end cannot count instructions",
					     "this back end cannot sample warps" };
	if (!settings || !route->usable->backend->has_source_counters ||
	    (!settings->count_instructions && !settings->sample_warps))
		return (struct source_plan){ 0 };

	const char *common = why_no_pass(route, settings, why_no_counters);
	return (struct source_plan){
		true,
		first_reason(settings->count_instructions ? NULL : "it was switched off",
			     route->report->why_no_counts, common),
		first_reason(settings->sample_warps ? NULL : "it was switched off",
			     route->report->why_no_warp_samples, common),
	};
}

bool source_plan_counts(const struct source_plan *plan)
{
	return plan->is_made && !plan->why_no_counts;
}

bool source_plan_samples_warps(const struct source_plan *plan)
{
	return plan->is_made && !plan->why_no_warp_samples;
}
