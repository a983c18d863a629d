#include "daemon/root/watch/watch.h"

#include "daemon/root/watch/guard.h"
#include "daemon/root/watch/notifier.h"
#include "proto/message.h"

#define ROUND_INTERVAL_US 200000
#define OPENER_INTERVAL_US 20000

struct watch {
	struct event_base *loop;
	/* A pointer, as watch_method() loads the tracer. */
	struct survey *survey;
	/* Of struct bulletin, by caller. */
	GHashTable *bulletins;
	/* A look at every device while there are sessions. */
	struct event *round;
	/* A look at a leased device soon after someone opens it. */
	struct event *opener_check;
};

/* An opener that is still there shows in this look, or opens the node again for its context. */
static GArray *take_departed(struct lookout *lookout)
{
	GArray *departed = g_array_new(false, false, sizeof(struct known_process));
	struct process_facts facts;

	for (guint i = 0; i < lookout->openers->len; i++) {
		const struct known_process *opener =
			&g_array_index(lookout->openers, struct known_process, i);

		if (!process_read(opener->pid, &facts) || facts.has_ended)
			g_array_append_vals(departed, opener, 1);
	}
	g_array_set_size(lookout->openers, 0);
	return departed;
}

static void look_and_tell(struct watch *watch, struct lookout *lookout)
{
	GHashTableIter bulletins;
	void *bulletin;

	lookout_look(lookout);

	g_autoptr(GArray) departed = take_departed(lookout);
	g_hash_table_iter_init(&bulletins, watch->bulletins);
	while (g_hash_table_iter_next(&bulletins, NULL, &bulletin))
		bulletin_update(bulletin, lookout, departed);
}

static void look_where_opened(struct watch *watch)
{
	const GPtrArray *lookouts = watch->survey->lookouts;

	if (!survey_collect_openers(watch->survey))
		event_del(watch->opener_check);
	for (guint i = 0; lookouts && i < lookouts->len; i++)
		if (((struct lookout *)lookouts->pdata[i])->openers->len)
			look_and_tell(watch, lookouts->pdata[i]);
}

static void on_opener_check(int fd, short events, void *watch)
{
	(void)fd, (void)events;
	look_where_opened(watch);
}

/* Not at the end of each lease, as the next often follows at once. */
static void rest_tracer(const struct watch *watch)
{
	if (watch->survey->tracer)
		tracer_rest(watch->survey->tracer);
}

static void on_round(int fd, short events, void *data)
{
	struct watch *watch = data;
	const GPtrArray *lookouts = survey_lookouts(watch->survey);
	(void)fd, (void)events;

	for (guint i = 0; i < lookouts->len; i++)
		look_and_tell(watch, lookouts->pdata[i]);
	rest_tracer(watch);
}

struct watch *watch_create(struct event_base *loop)
{
	struct watch *watch = g_new(struct watch, 1);

	*watch = (struct watch){
		.loop = loop,
		.survey = g_new(struct survey, 1),
		.bulletins =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)bulletin_destroy),
		.round = event_new(loop, -1, EV_PERSIST, on_round, watch),
		.opener_check = event_new(loop, -1, EV_PERSIST, on_opener_check, watch),
	};
	survey_init(watch->survey);
	return watch;
}

void watch_destroy(struct watch *watch)
{
	event_free(watch->round);
	event_free(watch->opener_check);
	g_hash_table_unref(watch->bulletins);
	survey_finish(watch->survey);
	g_free(watch->survey);
	g_free(watch);
}

const char *watch_method(const struct watch *watch)
{
	survey_start_tracer(watch->survey);
	if (watch->survey->tracer)
		return "BPF";

	g_autofree char *text = g_strconcat("/proc and the driver's lists, because ",
					    watch->survey->why_no_tracer->message, NULL);
	return g_intern_string(text);
}

void watch_add_session(struct watch *watch, const struct caller *caller)
{
	if (!g_hash_table_size(watch->bulletins))
		event_add(watch->round, &(struct timeval){ .tv_usec = ROUND_INTERVAL_US });
	g_hash_table_insert(watch->bulletins, (void *)caller, bulletin_create(caller));
	lineage_add_session(watch->survey->lineage, caller->id, caller->pid);
}

static void rest_if_idle(struct watch *watch)
{
	if (g_hash_table_size(watch->bulletins))
		return;
	event_del(watch->round);
	rest_tracer(watch);
	survey_rest(watch->survey);
}

void watch_remove_session(struct watch *watch, const struct caller *caller)
{
	g_hash_table_remove(watch->bulletins, caller);
	lineage_remove_session(watch->survey->lineage, caller->id);
	rest_if_idle(watch);
}

int watch_on_request(struct watch *watch, const struct caller *caller,
		     const Acu__WatchRequest *request)
{
	struct lookout *lookout =
		*request->device_uuid ? survey_find(watch->survey, request->device_uuid) : NULL;
	Acu__WatchEvent answer = ACU__WATCH_EVENT__INIT;

	look_where_opened(watch);
	if (lookout) {
		bulletin_add_device(g_hash_table_lookup(watch->bulletins, caller), lookout);
		look_and_tell(watch, lookout);
	}
	answer.is_answer = true;
	caller_send(caller, (Acu__SupervisorMessage)MESSAGE_WITH(ACU__SUPERVISOR_MESSAGE, WATCH,
								 watch, &answer));
	return 0;
}

void watch_on_lease(struct watch *watch, const char *uuid, bool is_held)
{
	struct lookout *lookout = survey_find(watch->survey, uuid);

	if (lookout && is_held) {
		survey_follow(watch->survey, lookout);
		if (lookout->followed)
			event_add(watch->opener_check,
				  &(struct timeval){ .tv_usec = OPENER_INTERVAL_US });
	} else if (lookout) {
		survey_stop_following(watch->survey, lookout);
		look_where_opened(watch);
	}
	rest_if_idle(watch);
}

const char *watch_why_not_on_device(struct watch *watch, const struct caller *caller,
				    const char *uuid)
{
	struct lookout *lookout = survey_find(watch->survey, uuid);

	if (!lookout)
		return WHY_UNMANAGED;
	lookout_look(lookout);
	if (lookout->failure)
		return WHY_NO_LIST;
	if (lookout_sees_session(lookout, caller->id))
		return NULL;
	return process_view_is_partial()
		       ? "the driver lists no process of this session on the device; acud is in a "
			 "container, where its pids may be the host's"
		       : "the driver lists no process of this session on the device";
}

struct guard *guard_create(struct watch *watch, const struct caller *caller, const char *uuid)
{
	return guard_start(watch->loop, watch->survey, caller, uuid);
}
