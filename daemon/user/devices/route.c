#include "daemon/user/devices/route.h"

#include "daemon/user/devices/sampled_counters.h"
#include "proto/support/failure.h"

bool route_needs_inspection(const struct route_question *question)
{
	bool is_wanted = question->access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_DEVICE ||
			 (question->access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_AUTO &&
			  *question->report->counter_refusal);

	return is_wanted && question->usable->backend->sampling &&
	       question->report->can_count_device_wide;
}

static struct counter_source *open_device_route(const struct route_question *question,
						GError **error)
{
	const char *first_refusal = question->report->counter_refusal;
	const char *refusal = question->inspection->refusal;

	if (!*refusal)
		return sampled_counters_open(question->usable, question->report, error);
	failure_set(error, "%s%s%s", first_refusal,
		    *first_refusal ? "; and acud does not read them instead, as " : "", refusal);
	return NULL;
}

struct counter_source *route_open(const struct route_question *question, GError **error)
{
	const struct backend *backend = question->usable->backend;

	if (question->inspection)
		return open_device_route(question, error);
	if (question->access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_NONE)
		failure_set(error, "--counter-access is none");
	else if (*question->report->counter_refusal)
		failure_set(error, "%s", question->report->counter_refusal);
	else if (question->access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_DEVICE)
		failure_set(error, "the %s back end has no device-wide counters", backend->name);
	else
		return backend->open_counters(&question->usable->setup, question->report, error);
	return NULL;
}
