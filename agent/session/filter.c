#include "agent/session/filter.h"

#include <pthread.h>

#include "agent/base/lock.h"
#include "agent/callers/callers.h"
#include "agent/link/link.h"
#include "agent/ranges/ranges.h"
#include "proto/filter/variant.h"

/* Held while a runtime joins. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct filter_session {
	const Acu__Settings *settings;
	struct launch_filter filter;
	atomic_bool is_switched_on;
} session;

static bool set_up(const Acu__Welcome *welcome)
{
	char cause[PATTERN_ERROR_BYTES];

	if (launch_filter_init(&session.filter, welcome->settings->filter, link_filter_counts(),
			       cause)) {
		link_note_unprofiled("it cannot set up the filters: %s", cause);
		filter_reset();
		return false;
	}
	session.settings = welcome->settings;
	session.is_switched_on = !session.settings->wait_for_profiler_start;
	ranges_join(NULL);
	if (session.settings->track_callers)
		callers_start(NULL);
	return true;
}

bool filter_join(const Acu__Welcome *welcome)
{
	lock_take(&lock, LOCK_FILTER);
	bool has_joined = session.settings || set_up(welcome);
	lock_release(&lock, LOCK_FILTER);
	return has_joined;
}

void filter_reset(void)
{
	launch_filter_finish(&session.filter);
	session = (struct filter_session){ 0 };
}

void filter_switch(bool is_on)
{
	if (!session.settings->ignore_profiler_calls)
		session.is_switched_on = is_on;
}

bool filter_is_on(void)
{
	return session.is_switched_on && link_is_up();
}

bool filter_is_on_for_launch(void)
{
	if (!session.is_switched_on)
		session.filter.counts->verdicts[VERDICT_PROFILER_STOPPED]++;
	return filter_is_on();
}

void filter_lose_launch(void)
{
	if (filter_is_spent(0))
		return;
	filter_count(VERDICT_UNSUPPORTED);
	link_note_loss("Some launches are not profiled: their process is short of memory, or the "
		       "driver cannot describe them.");
}

void filter_count(enum verdict verdict)
{
	session.filter.counts->verdicts[verdict]++;
}

bool filter_includes_thread(void)
{
	return ranges_judge(&session.filter) == VERDICT_ACCEPTED;
}

bool filter_needs_stream(void)
{
	return session.filter.rules->kernel_id && session.filter.rules->kernel_id->stream >= 0;
}

bool filter_accepts(const Acu__DevicePlan *plan, const struct function *function,
		    struct launch *launch)
{
	if (!launch->caller && launch_filter_reads_callers(session.filter.rules))
		launch->caller = callers_find(function->symbol);

	const struct launch_facts facts = {
		.name = &function->verdict,
		.is_on_other_device = plan->is_excluded,
		.by_ranges = ranges_judge(&session.filter),
		.context = launch->context,
		.stream = launch->stream,
		.grid = launch->grid,
		.block = launch->block,
		.thread_count = launch->thread_count,
		.registers = variant_registers(launch->resources.registers_per_thread),
		.caller = launch->caller,
	};

	if (launch_filter_decide(&session.filter, &facts) != VERDICT_ACCEPTED)
		return false;
	if (session.settings->track_ranges)
		launch->ranges = ranges_identify(session.filter.rules);
	if (!launch->caller)
		launch->caller = callers_find(function->symbol);
	return true;
}

bool filter_may_accept(const struct function *function)
{
	const Acu__Filter *rules = session.filter.rules;
	bool is_picked = !rules->n_picks;

	for (size_t i = 0; i < rules->n_picks; i++)
		is_picked |= rules->picks[i]->symbol_key == function->verdict.symbol_key;
	return is_picked && function->verdict.matches_kernel_name &&
	       function->verdict.matches_kernel_id;
}

void filter_take_back(void)
{
	launch_filter_take_back(&session.filter);
}

bool filter_is_spent(int64_t ahead_ns)
{
	return !link_is_up() || launch_filter_is_spent(&session.filter, ahead_ns);
}
