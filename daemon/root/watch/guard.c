#include "daemon/root/watch/guard.h"

#include <inttypes.h>

#include "daemon/root/watch/watch.h"
#include "proto/support/clock.h"

#define LOOK_INTERVAL_US 20000
/* Making a context, using it and ending it takes about this long. */
#define BLIND_MAX_NS (250 * NS_PER_MS)

struct guard {
	struct survey *survey;
	const struct caller *caller;
	/* NULL for an unknown device. */
	struct lookout *lookout;
	struct event *timer;
	uint64_t opening_count;
	int64_t last_look_ns;
	/* The first one stands. */
	const char *objection;
};

static const char *object_to_occupants(const struct guard *guard)
{
	const GArray *occupants = guard->lookout->occupants;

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
static const char *object_to_the_unseen(const struct guard *guard)
{
	struct managed_device *device = guard->lookout->device;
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

/* Making a context opens the node. Where that is noticed, only root gets by without objection. */
static bool can_only_looks_tell(const struct guard *guard)
{
	return !guard->lookout->followed ||
	       (guard->caller->uid &&
		lookout_was_opened_by_root(guard->lookout, guard->opening_count));
}

static const char *look(struct guard *guard)
{
	struct lookout *lookout = guard->lookout;
	bool is_in_container = process_view_is_partial();
	int64_t previous_ns = guard->last_look_ns;

	if (is_in_container && !lookout->device->translates_pids)
		return "acud is in a container, where this driver's pids may be the host's";
	guard->last_look_ns = clock_now_ns();
	lookout_look(lookout);
	if (lookout->failure)
		return WHY_NO_LIST;

	const char *why = object_to_occupants(guard);
	if (!why && is_in_container)
		why = object_to_the_unseen(guard);
	if (why)
		return why;
	survey_collect_openers(guard->survey);
	if (lookout_was_opened_by_others(lookout, guard->caller->uid, guard->opening_count))
		return "another user's process has opened the device";
	if (guard->last_look_ns - previous_ns > BLIND_MAX_NS && can_only_looks_tell(guard))
		return "acud was held up for so long that it may have missed a process on the "
		       "device";
	return NULL;
}

const char *guard_objection(struct guard *guard)
{
	if (!guard->objection)
		guard->objection = look(guard);
	return guard->objection;
}

static void on_timer(int fd, short events, void *guard)
{
	(void)fd, (void)events;
	guard_objection(guard);
}

struct guard *guard_start(struct event_base *loop, struct survey *survey,
			  const struct caller *caller, const char *uuid)
{
	struct guard *guard = g_new(struct guard, 1);

	*guard = (struct guard){ survey, caller, .lookout = survey_find(survey, uuid) };
	if (!guard->lookout) {
		guard->objection = WHY_UNMANAGED;
		return guard;
	}
	survey_follow(survey, guard->lookout);
	survey_collect_openers(survey);
	guard->opening_count = guard->lookout->opening_count;
	guard->last_look_ns = clock_now_ns();
	guard->timer = event_new(loop, -1, EV_PERSIST, on_timer, guard);
	event_add(guard->timer, &(struct timeval){ .tv_usec = LOOK_INTERVAL_US });
	guard_objection(guard);
	return guard;
}

void guard_destroy(struct guard *guard)
{
	if (guard->lookout) {
		event_free(guard->timer);
		survey_stop_following(guard->survey, guard->lookout);
	}
	g_free(guard);
}
