#include "daemon/source/offer.h"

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

static struct source_offer offer_own_run(const struct route_question *route,
					 const Acu__Settings *settings, const char *why_no_counters)
{
	const char *why = NULL;

	if (!why_no_counters)
		why = "the counters take the launch's one run";
	else if (route->access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_NONE)
		why = g_intern_string(why_no_counters);
	else if (settings->replay_mode != ACU__SETTINGS__REPLAY_MODE__KERNEL)
		why = "on this back end it takes --replay-mode kernel";
	return (struct source_offer){ true, true, "this back end cannot count instructions",
				      first_reason(NULL, route->report->why_no_samples, why) };
}

struct source_offer source_offer_make(const struct route_question *route,
				      const Acu__Settings *settings, const char *why_no_counters)
{
	if (settings && settings->sample_warps && route->usable->backend->samples_own_run)
		return offer_own_run(route, settings, why_no_counters);
	if (!settings || !route->usable->backend->has_source_counters ||
	    (!settings->count_instructions && !settings->sample_warps))
		return (struct source_offer){ 0 };

	const char *common = why_no_pass(route, settings, why_no_counters);
	return (struct source_offer){
		true,
		false,
		first_reason(settings->count_instructions ? NULL : "it was switched off",
			     route->report->why_no_counts, common),
		first_reason(settings->sample_warps ? NULL : "it was switched off",
			     route->report->why_no_samples, common),
	};
}

bool source_offer_counts(const struct source_offer *offer)
{
	return offer->is_made && !offer->why_no_counts;
}

bool source_offer_samples(const struct source_offer *offer)
{
	return offer->is_made && !offer->why_no_samples;
}
