#include "daemon/user/worker/window_messages.h"

#include <errno.h>

static int on_durations_check(struct window *window, struct channel *agent)
{
	g_autoptr(GArray) launches = window_durations(window);
	Acu__Durations durations = ACU__DURATIONS__INIT;

	durations.n_launches = launches->len;
	durations.launches = (void *)launches->data;
	return TELL_AGENT(agent, DURATIONS, durations, &durations);
}

static int on_host_access_check(struct window *window, struct channel *agent,
				const Acu__HostAccessCheck *check)
{
	g_autoptr(GArray) unproven = window_check_host_access(window, check->is_one_range);
	Acu__HostAccess access = ACU__HOST_ACCESS__INIT;

	access.n_ranges = unproven->len;
	access.ranges = (uint32_t *)unproven->data;
	return TELL_AGENT(agent, HOST_ACCESS, host_access, &access);
}

static int on_repeats_check(struct window *window, struct channel *agent)
{
	g_autoptr(GArray) launches = window_find_repeats(window);
	Acu__Repeats repeats = ACU__REPEATS__INIT;

	repeats.n_launches = launches->len;
	repeats.launches = (void *)launches->data;
	return TELL_AGENT(agent, REPEATS, repeats, &repeats);
}

int window_messages_take(struct window *window, struct channel *agent,
			 const Acu__AgentMessage *message)
{
	const Acu__Span whole = { .count = window->launches->len, .passes = UINT32_MAX };

	switch (message->kind_case) {
	case ACU__AGENT_MESSAGE__KIND_COUNTERS:
		return window_add_counters(window, message->counters);
	case ACU__AGENT_MESSAGE__KIND_SPAN:
		return window_add_span(window, message->span);
	case ACU__AGENT_MESSAGE__KIND_PASSES_END:
		return window_add_span(window, &whole);
	case ACU__AGENT_MESSAGE__KIND_REPEATS_CHECK:
		return on_repeats_check(window, agent);
	case ACU__AGENT_MESSAGE__KIND_DURATIONS_CHECK:
		return on_durations_check(window, agent);
	case ACU__AGENT_MESSAGE__KIND_HOST_ACCESS_CHECK:
		return on_host_access_check(window, agent, message->host_access_check);
	default:
		return -EPROTO;
	}
}
