#include "daemon/root/watch/device_list.h"

#include <sys/stat.h>

#include "daemon/backends/backend.h"

void survey_init(struct survey *survey)
{
	*survey = (struct survey){ .lineage = lineage_create() };
}

static void close_devices(struct survey *survey)
{
	g_clear_pointer(&survey->lookouts, g_ptr_array_unref);
	g_clear_pointer(&survey->devices, g_ptr_array_unref);
}

void survey_finish(struct survey *survey)
{
	close_devices(survey);
	lineage_destroy(survey->lineage);
	g_clear_pointer(&survey->tracer, tracer_destroy);
	g_clear_error(&survey->why_no_tracer);
}

void survey_start_tracer(struct survey *survey)
{
	if (survey->tracer || survey->why_no_tracer)
		return;
	survey->tracer = tracer_create(&survey->why_no_tracer);
	if (survey->tracer)
		lineage_use_tracer(survey->lineage, survey->tracer);
}

const GPtrArray *survey_lookouts(struct survey *survey)
{
	if (survey->lookouts)
		return survey->lookouts;
	survey->devices = backend_open_devices();
	survey->lookouts = g_ptr_array_new_with_free_func((GDestroyNotify)lookout_destroy);
	for (guint i = 0; i < survey->devices->len; i++)
		g_ptr_array_add(survey->lookouts,
				lookout_create(survey->devices->pdata[i], survey->lineage));
	return survey->lookouts;
}

struct lookout *survey_find(struct survey *survey, const char *uuid)
{
	const GPtrArray *lookouts = survey_lookouts(survey);

	for (guint i = 0; i < lookouts->len; i++) {
		struct lookout *lookout = lookouts->pdata[i];

		if (g_str_equal(lookout->device->uuid, uuid))
			return lookout;
	}
	return NULL;
}

void survey_rest(struct survey *survey)
{
	for (guint i = 0; survey->lookouts && i < survey->lookouts->len; i++)
		if (((struct lookout *)survey->lookouts->pdata[i])->follower_count)
			return;
	close_devices(survey);
}

void survey_follow(struct survey *survey, struct lookout *lookout)
{
	const char *path = lookout->device->node;
	struct stat node;

	if (lookout->follower_count++ || !path || stat(path, &node) || !S_ISCHR(node.st_mode))
		return;
	survey_start_tracer(survey);
	if (survey->tracer && tracer_follow(survey->tracer, node.st_rdev))
		lookout->followed = node.st_rdev;
}

void survey_stop_following(struct survey *survey, struct lookout *lookout)
{
	if (--lookout->follower_count || !lookout->followed)
		return;
	tracer_stop_following(survey->tracer, lookout->followed);
	survey_collect_openers(survey);
	lookout->followed = 0;
	g_hash_table_remove_all(lookout->last_openings);
}

static void take_opening(void *owner, const struct opening *opening)
{
	const struct survey *survey = owner;
	struct known_process opener = { opening->pid, opening->uid,
					.session = opening->mark ? *opening->mark : SESSION_NONE };

	/* The same uid in another container need not be the same person. */
	if (!opener.pid && opener.uid)
		opener.uid = UID_UNKNOWN;
	g_strlcpy(opener.facts.name, opening->name, sizeof(opener.facts.name));
	for (guint i = 0; i < survey->lookouts->len; i++) {
		struct lookout *lookout = survey->lookouts->pdata[i];

		if (lookout->followed == opening->device)
			lookout_add_opener(lookout, &opener);
	}
}

bool survey_collect_openers(struct survey *survey)
{
	bool follows_any = false;

	if (!survey->tracer || !survey->lookouts)
		return false;

	bool is_complete = tracer_take_openings(survey->tracer, take_opening, survey);
	for (guint i = 0; i < survey->lookouts->len; i++) {
		struct lookout *lookout = survey->lookouts->pdata[i];

		follows_any |= lookout->followed != 0;
		if (lookout->followed && !is_complete)
			lookout_add_unknown_opener(lookout);
	}
	return follows_any;
}
