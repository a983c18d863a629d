#include "daemon/root/watch/watch.h"

#include "daemon/root/watch/guard.h"
#include "daemon/root/watch/notifier.h"
#include "proto/message.h"

#define ROUND_INTERVAL_US 200000
#define OPENER_INTERVAL_US 20000

struct watch {
	struct event_base *loop;
	struct device_list device_list;
	/* Of struct notifier, by caller. */
	GHashTable *notifiers;
	/* A look at every device while there are sessions. */
	struct event *round;
	/* A look at a leased device soon after someone opens it. */
	struct event *opener_check;
};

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
	void *notifier;

	occupancy_refresh(occupancy);

	g_autoptr(GArray) departed = take_departed(occupancy);
	g_hash_table_iter_init(&notifiers, watch->notifiers);
	while (g_hash_table_iter_next(&notifiers, NULL, &notifier))
		notifier_update(notifier, occupancy, departed);
}

static void look_where_opened(struct watch *watch)
{
	const GPtrArray *occupancies = watch->device_list.occupancies;

	if (!device_list_collect_openers(&watch->device_list))
		event_del(watch->opener_check);
	for (guint i = 0; occupancies && i < occupancies->len; i++)
		if (((struct occupancy *)occupancies->pdata[i])->openers->len)
			look_and_tell(watch, occupancies->pdata[i]);
}

static void on_opener_check(int fd, short events, void *watch)
{
	(void)fd, (void)events;
	look_where_opened(watch);
}

/* Not at the end of each lease, as the next often follows at once. */
static void rest_probes(const struct watch *watch)
{
	if (watch->device_list.probes)
		probes_rest(watch->device_list.probes);
}

static void on_round(int fd, short events, void *data)
{
	struct watch *watch = data;
	const GPtrArray *occupancies = device_list_occupancies(&watch->device_list);
	(void)fd, (void)events;

	for (guint i = 0; i < occupancies->len; i++)
		look_and_tell(watch, occupancies->pdata[i]);
	rest_probes(watch);
}

struct watch *watch_create(struct event_base *loop)
{
	struct watch *watch = g_new(struct watch, 1);

	*watch = (struct watch){
		.loop = loop,
		.notifiers =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)notifier_destroy),
		.round = event_new(loop, -1, EV_PERSIST, on_round, watch),
		.opener_check = event_new(loop, -1, EV_PERSIST, on_opener_check, watch),
	};
	device_list_init(&watch->device_list);
	return watch;
}

void watch_destroy(struct watch *watch)
{
	event_free(watch->round);
	event_free(watch->opener_check);
	g_hash_table_unref(watch->notifiers);
	device_list_finish(&watch->device_list);
	g_free(watch);
}

const char *watch_method(struct watch *watch)
{
	device_list_start_probes(&watch->device_list);
	if (watch->device_list.probes)
		return "BPF";

	g_autofree char *text = g_strconcat("/proc and the driver's lists, because ",
					    watch->device_list.why_no_probes->message, NULL);
	return g_intern_string(text);
}

void watch_add_session(struct watch *watch, const struct caller *caller)
{
	if (!g_hash_table_size(watch->notifiers))
		event_add(watch->round, &(struct timeval){ .tv_usec = ROUND_INTERVAL_US });
	g_hash_table_insert(watch->notifiers, (void *)caller, notifier_create(caller));
	owners_add_session(watch->device_list.owners, caller->id, caller->pid);
}

static void rest_if_idle(struct watch *watch)
{
	if (g_hash_table_size(watch->notifiers))
		return;
	event_del(watch->round);
	rest_probes(watch);
	device_list_rest(&watch->device_list);
}

void watch_remove_session(struct watch *watch, const struct caller *caller)
{
	g_hash_table_remove(watch->notifiers, caller);
	owners_remove_session(watch->device_list.owners, caller->id);
	rest_if_idle(watch);
}

int watch_on_request(struct watch *watch, const struct caller *caller,
		     const Acu__WatchRequest *request)
{
	struct occupancy *occupancy =
		*request->device_uuid ? device_list_find(&watch->device_list, request->device_uuid)
				      : NULL;
	Acu__WatchEvent answer = ACU__WATCH_EVENT__INIT;

	look_where_opened(watch);
	if (occupancy) {
		notifier_add_device(g_hash_table_lookup(watch->notifiers, caller), occupancy);
		look_and_tell(watch, occupancy);
	}
	answer.is_answer = true;
	CALLER_SEND(caller, WATCH, watch, &answer);
	return 0;
}

void watch_on_lease(struct watch *watch, const char *uuid, bool is_held)
{
	struct occupancy *occupancy = device_list_find(&watch->device_list, uuid);

	if (occupancy && is_held) {
		device_list_follow(&watch->device_list, occupancy);
		if (occupancy->followed)
			event_add(watch->opener_check,
				  &(struct timeval){ .tv_usec = OPENER_INTERVAL_US });
	} else if (occupancy) {
		device_list_stop_following(&watch->device_list, occupancy);
		look_where_opened(watch);
	}
	rest_if_idle(watch);
}

const char *watch_why_not_on_device(struct watch *watch, const struct caller *caller,
				    const char *uuid)
{
	struct occupancy *occupancy = device_list_find(&watch->device_list, uuid);

	if (!occupancy)
		return WHY_UNMANAGED;
	occupancy_refresh(occupancy);
	if (occupancy->failure)
		return WHY_NO_LIST;
	if (occupancy_sees_session(occupancy, caller->id))
		return NULL;
	return process_view_is_partial()
		       ? "the driver lists no process of this session on the device; acud is in a "
			 "container, where its pids may be the host's"
		       : "the driver lists no process of this session on the device";
}

struct guard *guard_create(struct watch *watch, const struct caller *caller, const char *uuid)
{
	return guard_start(watch->loop, &watch->device_list, caller, uuid);
}
