#include "daemon/monitoring/profile_check.h"

#include "daemon/backends/backend.h"
#include "daemon/monitor/log.h"
#include "daemon/sampler/sampler_link.h"
#include "proto/support/failure.h"

struct check {
	const struct counter_profile *profile;
	unsigned unanswered;
	GError *fault;
};

struct card_check {
	struct check *check;
	unsigned card;
	struct sampler_link *link;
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

static void ask(struct card_check *own)
{
	g_autoptr(GPtrArray) sets = counter_profile_sets_of(own->check->profile, own->card);

	for (guint i = 0; i < sets->len; i++)
		sampler_link_order(own->link, ACU__SAMPLING_ACTION__PLAN_TOTALS, sets->pdata[i]);
	own->check->unanswered += sets->len;
}

bool profile_check(const struct counter_profile *profile, GError **error)
{
	g_autoptr(GPtrArray) devices = backend_list_all_devices();
	g_autofree struct card_check *cards = g_new(struct card_check, devices->len);
	struct event_base *loop = event_base_new();
	struct check check = { .profile = profile };
	unsigned count = 0;

	for (guint card = 0; card < devices->len; card++) {
		const struct listed_device *device = devices->pdata[card];
		struct card_check *own = &cards[count];

		if (!device->backend->sampling)
			continue;
		*own = (struct card_check){ &check, card,
					    sampler_link_create(loop, device->uuid, on_answer, own),
					    false };
		ask(own);
		count++;
	}
	if (!count)
		log_line(LOG_WARNING, "no device here has counters for the profile %s",
			 profile->name);
	else if (profile->mode == MODE_GPU_ID && count < profile->sets->len)
		failure_set(&check.fault,
			    "the profile %s has %u sets, and gpu-id takes no more than the %u "
			    "devices here",
			    profile->name, profile->sets->len, count);
	while (check.unanswered && !check.fault)
		event_base_loop(loop, EVLOOP_ONCE);
	while (count)
		sampler_link_destroy(cards[--count].link);
	event_base_free(loop);
	if (check.fault)
		g_propagate_error(error, check.fault);
	return !check.fault;
}
