#include "daemon/root/totals/profile_check.h"

#include "daemon/backends/backend.h"
#include "daemon/root/counters/sampler_link.h"
#include "daemon/root/log.h"
#include "proto/support/failure.h"

struct check {
	const struct counter_profile *profile;
	unsigned unanswered;
	GError *fault;
};

struct card_check {
	struct check *check;
	unsigned card;
	bool has_warned;
};

static void on_answer(void *owner, const Acu__SamplingAnswer *answer)
{
	struct card_check *own = owner;
	struct check *check = own->check;

	check->unanswered--;
	if (!*answer->refusal || check->fault || own->has_warned)
		return;
	own->has_warned = true;
	if (*answer->chip)
		failure_set(&check->fault, "the profile %s cannot be used on card %u: %s",
			    check->profile->name, own->card, answer->refusal);
	else
		log_line(LOG_WARNING, "the profile %s is not checked for card %u: %s",
			 check->profile->name, own->card, answer->refusal);
}

bool profile_check(const struct counter_profile *profile, GError **error)
{
	g_autoptr(GPtrArray) devices = backend_list_all_devices();
	struct card_check *checks = g_new(struct card_check, devices->len);
	GPtrArray *cards = g_ptr_array_new_with_free_func((GDestroyNotify)sampler_link_destroy);
	struct event_base *loop = event_base_new();
	struct check check = { .profile = profile };

	for (guint card = 0; card < devices->len; card++) {
		const Acu__MachineDevice *device = devices->pdata[card];
		g_autoptr(GPtrArray) sets = counter_profile_sets_of(profile, card);

		if (!backend_find(device->backend)->sampling)
			continue;
		checks[card] = (struct card_check){ &check, card, false };
		g_ptr_array_add(cards, sampler_link_create(loop, device->uuid, on_answer, NULL,
							   &checks[card]));
		for (guint i = 0; i < sets->len; i++, check.unanswered++)
			sampler_link_ask(cards->pdata[cards->len - 1],
					 ACU__SAMPLING_ACTION__PLAN_TOTALS, sets->pdata[i],
					 g_strv_length(sets->pdata[i]));
	}
	if (!cards->len)
		log_line(LOG_WARNING, "no device here has counters for the profile %s",
			 profile->name);
	else if (profile->mode == MODE_GPU_ID && cards->len < profile->sets->len)
		failure_set(&check.fault,
			    "the profile %s has %u sets, and gpu-id takes no more than the %u "
			    "devices here",
			    profile->name, profile->sets->len, cards->len);
	while (check.unanswered && !check.fault)
		event_base_loop(loop, EVLOOP_ONCE);
	g_ptr_array_unref(cards);
	g_free(checks);
	event_base_free(loop);
	if (check.fault)
		g_propagate_error(error, check.fault);
	return !check.fault;
}
