#include "daemon/root/watch/guard.h"

#include <inttypes.h>

#include "proto/support/clock.h"

#define LOOK_INTERVAL_US 20000
/* Making a context, using it and ending it takes about this long. */
#define BLIND_MAX_NS (250 * NS_PER_MS)

struct guard {
	struct watch *watch;
	const struct caller *caller;
	/* NULL for an unknown device. */
	struct occupancy *occupancy;
	struct event *timer;
	uint64_t opening_count;
	int64_t last_look_ns;
	/* The first one stands. */
	const char *refusal;
};

static const char *check_occupants(const struct guard *guard)
{
	const GArray *occupants = guard->occupancy->occupants;

	for (guint i = 0; i < occupants->len; i++) {
		const struct known_process *occupant =
			&g_array_index(occupants, struct known_process, i);

		if (occupant->session == SESSION_OF_ACUD)
			continue;
		if (occupant->uid == UID_UNKNOWN)
			return "a process whose user acud cannot tell is on the device";
		if (occupant->uid != guard->caller->uid)
			return "another user's process is on the device";
	}
	return NULL;
}

/* In a container the driver's list leaves out everyone else's processes, but not their memory. */
static const char *check_unlisted_memory(const struct guard *guard)
{
	struct managed_device *device = guard->occupancy->device;
	int64_t bytes = -1;

	/* One reading can be out of step with a program that frees and allocates. */
	for (int attempt = 0; attempt < 3; attempt++)
		if (!device->operations->may_hide_a_context(device, &bytes))
			return NULL;
	if (bytes < 0)
		return "acud is in a container, and cannot tell who is on the device outside it";
	caller_log(guard->caller, "%" PRId64 " MiB of the device belong to no listed process",
		   bytes >> 20);
	return "acud is in a container, and the device has memory in use that may be another "
	       "container's";
}

/* Making a context opens the node. Where that is noticed, only root gets by without refusal. */
static bool can_only_looks_tell(const struct guard *guard)
{
	return !guard->occupancy->followed ||
	       (guard->caller->uid &&
		occupancy_was_opened_by_root(guard->occupancy, guard->opening_count));
}

static const char *look(struct guard *guard)
{
	struct occupancy *occupancy = guard->occupancy;
	bool is_in_container = process_view_is_partial();
	int64_t previous_ns = guard->last_look_ns;

	if (is_in_container && !occupancy->device->translates_pids)
		return "acud is in a container, where this driver's pids may be the host's";
	guard->last_look_ns = clock_now_ns();
	occupancy_refresh(occupancy);
	if (occupancy->failure)
		return WHY_NO_LIST;

	const char *why = check_occupants(guard);
	if (!why && is_in_container)
		why = check_unlisted_memory(guard);
	if (why)
		return why;
	watch_collect_openers(guard->watch);
	if (occupancy_was_opened_by_others(occupancy, guard->caller->uid, guard->opening_count))
		return "another user's process has opened the device";
	if (guard->last_look_ns - previous_ns > BLIND_MAX_NS && can_only_looks_tell(guard))
		return "acud was held up for so long that it may have missed a process on the "
		       "device";
	return NULL;
}

const char *guard_refusal(struct guard *guard)
{
	if (!guard->refusal)
		guard->refusal = look(guard);
	return guard->refusal;
}

static void on_timer(int fd, short events, void *guard)
{
	(void)fd, (void)events;
	guard_refusal(guard);
}

struct guard *guard_create(struct watch *watch, const struct caller *caller, const char *uuid)
{
	struct guard *guard = g_new(struct guard, 1);

	*guard = (struct guard){ watch, caller, .occupancy = watch_find(watch, uuid) };
	if (!guard->occupancy) {
		guard->refusal = WHY_UNMANAGED;
		return guard;
	}
	watch_follow(watch, guard->occupancy);
	watch_collect_openers(watch);
	guard->opening_count = guard->occupancy->opening_count;
	guard->last_look_ns = clock_now_ns();
	guard->timer = event_new(watch->loop, -1, EV_PERSIST, on_timer, guard);
	event_add(guard->timer, &(struct timeval){ .tv_usec = LOOK_INTERVAL_US });
	guard_refusal(guard);
	return guard;
}

void guard_destroy(struct guard *guard)
{
	if (guard->occupancy) {
		event_free(guard->timer);
		watch_stop_following(guard->watch, guard->occupancy);
	}
	g_free(guard);
}
