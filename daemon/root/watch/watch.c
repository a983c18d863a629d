#include "daemon/root/watch/watch.h"

#include <sys/stat.h>

#include "daemon/backends/backend.h"
#include "daemon/root/watch/notifier.h"
#include "proto/protocol.h"

#define ROUND_INTERVAL_US 200000
#define OPENER_INTERVAL_US 20000

static void close_devices(struct watch *watch)
{
	g_clear_pointer(&watch->occupancies, g_ptr_array_unref);
	g_clear_pointer(&watch->devices, g_ptr_array_unref);
}

/* Tries once. Loading takes longer than a short session, so it waits until it is of use. */
static void start_probes(struct watch *watch)
{
	if (watch->probes || watch->why_no_probes)
		return;
	watch->probes = probes_create(&watch->why_no_probes);
	if (watch->probes)
		owners_use_probes(watch->owners, watch->probes);
}

static const GPtrArray *open_devices(struct watch *watch)
{
	if (watch->occupancies)
		return watch->occupancies;
	watch->devices = backend_open_devices(NULL);
	watch->occupancies = g_ptr_array_new_with_free_func((GDestroyNotify)occupancy_destroy);
	for (guint i = 0; i < watch->devices->len; i++)
		g_ptr_array_add(watch->occupancies,
				occupancy_create(watch->devices->pdata[i], watch->owners));
	return watch->occupancies;
}

struct occupancy *watch_find(struct watch *watch, const char *uuid)
{
	const GPtrArray *occupancies = open_devices(watch);

	for (guint i = 0; i < occupancies->len; i++) {
		struct occupancy *occupancy = occupancies->pdata[i];

		if (g_str_equal(occupancy->device->uuid, uuid))
			return occupancy;
	}
	return NULL;
}

void watch_follow(struct watch *watch, struct occupancy *occupancy)
{
	const char *path = occupancy->device->node;
	struct stat node;

	if (occupancy->follower_count++ || !path || stat(path, &node) || !S_ISCHR(node.st_mode))
		return;
	start_probes(watch);
	if (watch->probes && probes_follow(watch->probes, node.st_rdev))
		occupancy->followed = node.st_rdev;
}

void watch_stop_following(struct watch *watch, struct occupancy *occupancy)
{
	if (--occupancy->follower_count || !occupancy->followed)
		return;
	probes_stop_following(watch->probes, occupancy->followed);
	watch_collect_openers(watch);
	occupancy->followed = 0;
	g_hash_table_remove_all(occupancy->last_openings);
}

static void take_opening(void *owner, const struct opening *opening)
{
	const struct watch *watch = owner;
	struct known_process opener = { opening->pid, opening->uid,
					.session = opening->mark ? *opening->mark : SESSION_NONE };

	/* The same uid in another container need not be the same person. */
	if (!opener.pid && opener.uid)
		opener.uid = UID_UNKNOWN;
	g_strlcpy(opener.facts.name, opening->name, sizeof(opener.facts.name));
	for (guint i = 0; i < watch->occupancies->len; i++) {
		struct occupancy *occupancy = watch->occupancies->pdata[i];

		if (occupancy->followed == opening->device)
			occupancy_add_opener(occupancy, &opener);
	}
}

bool watch_collect_openers(struct watch *watch)
{
	bool follows_any = false;

	if (!watch->probes || !watch->occupancies)
		return false;

	bool is_complete = probes_take_openings(watch->probes, take_opening, watch);
	for (guint i = 0; i < watch->occupancies->len; i++) {
		struct occupancy *occupancy = watch->occupancies->pdata[i];

		follows_any |= occupancy->followed != 0;
		if (occupancy->followed && !is_complete)
			occupancy_count_opening(occupancy, UID_UNKNOWN);
	}
	return follows_any;
}

/* An opener that is still there shows in this look, or opens the node again for its context. */
static GArray *take_departed(struct occupancy *occupancy)
{
	GArray *departed = g_array_new(false, false, sizeof(struct known_process));
	struct process_facts facts;

	for (guint i = 0; i < occupancy->openers->len; i++) {
		const struct known_process *opener =
			&g_array_index(occupancy->openers, struct known_process, i);

		if (!process_read(opener->pid, &facts) || facts.has_ended)
			g_array_append_vals(departed, opener, 1);
	}
	g_array_set_size(occupancy->openers, 0);
	return departed;
}

static void look_and_tell(struct watch *watch, struct occupancy *occupancy)
{
	GHashTableIter notifiers;
	void *caller, *notifier;

	occupancy_refresh(occupancy);

	g_autoptr(GArray) departed = take_departed(occupancy);
	g_hash_table_iter_init(&notifiers, watch->notifiers);
	while (g_hash_table_iter_next(&notifiers, &caller, &notifier))
		notifier_update(notifier, caller, occupancy, departed);
}

static void look_where_opened(int fd, short events, void *data)
{
	struct watch *watch = data;
	const GPtrArray *occupancies = watch->occupancies;
	(void)fd, (void)events;

	if (!watch_collect_openers(watch))
		event_del(watch->opener_check);
	for (guint i = 0; occupancies && i < occupancies->len; i++)
		if (((struct occupancy *)occupancies->pdata[i])->openers->len)
			look_and_tell(watch, occupancies->pdata[i]);
}

static void on_round(int fd, short events, void *data)
{
	struct watch *watch = data;
	const GPtrArray *occupancies = open_devices(watch);
	(void)fd, (void)events;

	for (guint i = 0; i < occupancies->len; i++)
		look_and_tell(watch, occupancies->pdata[i]);
	/* Not at the end of each lease, as the next often follows at once. */
	probes_rest(watch->probes);
}

struct watch *watch_create(struct event_base *loop)
{
	struct watch *watch = g_new(struct watch, 1);

	*watch = (struct watch){
		.loop = loop,
		.owners = owners_create(),
		.notifiers =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
		.round = event_new(loop, -1, EV_PERSIST, on_round, watch),
		.opener_check = event_new(loop, -1, EV_PERSIST, look_where_opened, watch),
	};
	return watch;
}

void watch_destroy(struct watch *watch)
{
	event_free(watch->round);
	event_free(watch->opener_check);
	g_hash_table_unref(watch->notifiers);
	close_devices(watch);
	owners_destroy(watch->owners);
	g_clear_pointer(&watch->probes, probes_destroy);
	g_clear_error(&watch->why_no_probes);
	g_free(watch);
}

const char *watch_method(struct watch *watch)
{
	start_probes(watch);
	if (watch->probes)
		return "BPF";

	g_autofree char *text = g_strconcat("/proc and the driver's lists, because ",
					    watch->why_no_probes->message, NULL);
	return g_intern_string(text);
}

void watch_add_session(struct watch *watch, const struct caller *caller)
{
	if (!g_hash_table_size(watch->notifiers))
		event_add(watch->round, &(struct timeval){ .tv_usec = ROUND_INTERVAL_US });
	g_hash_table_insert(watch->notifiers, (void *)caller, notifier_create());
	owners_add_session(watch->owners, caller->id, caller->pid);
}

/* Lets go of the driver unless a device is followed, so that it can be unloaded or reset. */
static void rest_if_idle(struct watch *watch)
{
	if (g_hash_table_size(watch->notifiers))
		return;
	event_del(watch->round);
	probes_rest(watch->probes);
	for (guint i = 0; watch->occupancies && i < watch->occupancies->len; i++)
		if (((struct occupancy *)watch->occupancies->pdata[i])->follower_count)
			return;
	close_devices(watch);
}

void watch_remove_session(struct watch *watch, const struct caller *caller)
{
	g_hash_table_remove(watch->notifiers, caller);
	owners_remove_session(watch->owners, caller->id);
	rest_if_idle(watch);
}

void watch_on_request(struct watch *watch, const struct caller *caller,
		      const Acu__WatchRequest *request)
{
	struct occupancy *occupancy =
		*request->device_uuid ? watch_find(watch, request->device_uuid) : NULL;
	Acu__WatchEvent answer = ACU__WATCH_EVENT__INIT;

	if (request->member) {
		owners_add_member(watch->owners, caller->id, caller->uid, (pid_t)request->member);
		owners_set_launch(watch->owners, caller->id, request->launch);
		return;
	}
	look_where_opened(-1, 0, watch);
	if (occupancy && !caller_is_denied(caller, request->device_uuid)) {
		notifier_add_device(g_hash_table_lookup(watch->notifiers, caller), occupancy);
		look_and_tell(watch, occupancy);
	}
	answer.is_answer = true;
	CALLER_SEND(caller, WATCH, watch, &answer);
}

void watch_expect_lease(struct watch *watch)
{
	if (open_devices(watch)->len)
		start_probes(watch);
}

void watch_on_lease(struct watch *watch, const char *uuid, bool is_held)
{
	struct occupancy *occupancy = watch_find(watch, uuid);

	if (occupancy && is_held) {
		watch_follow(watch, occupancy);
		if (occupancy->followed)
			event_add(watch->opener_check,
				  &(struct timeval){ .tv_usec = OPENER_INTERVAL_US });
	} else if (occupancy) {
		watch_stop_following(watch, occupancy);
		look_where_opened(-1, 0, watch);
	}
	rest_if_idle(watch);
}

const char *watch_why_not_on_device(struct watch *watch, const struct caller *caller,
				    const char *uuid)
{
	struct occupancy *occupancy = watch_find(watch, uuid);

	if (!occupancy)
		return WHY_UNMANAGED;
	if (caller_is_denied(caller, uuid))
		return caller->why_denied;
	occupancy_refresh(occupancy);
	if (occupancy->failure)
		return WHY_NO_LIST;
	if (occupancy_sees_session(occupancy, caller->id))
		return NULL;
	return process_view_is_partial() ? WHY_NOT_ON_DEVICE
		       "; acud is in a container, where its pids may be the host's"
					 : WHY_NOT_ON_DEVICE;
}
