#include "daemon/user/passes/window.h"

#include <errno.h>

#include "daemon/user/passes/lenders.h"
#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/pages.h"

struct window_launch {
	/* It owns its Acu__Launch. */
	struct finished_launch finished;
	/* From a replay, as counters_evaluate() gives them; or NULL. */
	double *values;
	/* Of the plan with all counters. 0 while the values are only the fast ones. */
	unsigned passes;
	bool is_unreadable;
	bool has_touched_host;
	struct fingerprint fingerprint;
	/* Its own if `is_original`, or else that of the launch that it repeats; or NULL. */
	struct original *original;
	bool is_original;
	struct series series;
};

static void release_launch(void *data)
{
	struct window_launch *launch = data;

	message_free((void *)launch->finished.measurement.launch);
	g_free(launch->values);
	series_finish(&launch->series);
	g_clear_pointer(&launch->original, original_release);
}

void window_init(struct window *window)
{
	*window = (struct window){
		.launches = g_array_new(false, false, sizeof(struct window_launch)),
		.sources = g_array_new(false, true, sizeof(struct source_counters)),
	};
	g_array_set_clear_func(window->sources, (GDestroyNotify)source_counters_finish);
	g_array_set_clear_func(window->launches, release_launch);
	repeats_init(&window->repeats);
}

void window_finish(struct window *window)
{
	g_array_unref(window->launches);
	g_array_unref(window->sources);
	pages_free(window->image, window->image_bytes);
	repeats_finish(&window->repeats);
}

static struct window_launch *launch_at(const struct window *window, guint place)
{
	return &g_array_index(window->launches, struct window_launch, place);
}

static bool is_profiled(const struct window_launch *launch)
{
	return !launch->finished.measurement.launch->is_unprofiled;
}

int window_add_launch(struct window *window, const struct finished_launch *launch)
{
	struct window_launch kept = { .finished = *launch };
	struct measurement *measurement = &kept.finished.measurement;

	if (window->launches->len >= WINDOW_LAUNCHES_MAX || !launch->device->plan.passes ||
	    !launch->device->counters->operations->evaluate)
		return -EPROTO;
	measurement->launch = message_copy(&launch->measurement.launch->base);
	measurement->missing_reason = measurement->launch->missing_reason;
	g_array_append_val(window->launches, kept);
	return 0;
}

int window_add_counters(struct window *window, const Acu__CounterChunk *chunk)
{
	if (!window->received_bytes && chunk->image_bytes != window->image_bytes) {
		if (!chunk->image_bytes || chunk->image_bytes > COUNTER_IMAGE_MAX_BYTES)
			return -EPROTO;
		pages_free(window->image, window->image_bytes);
		window->image = pages_allocate(chunk->image_bytes);
		window->image_bytes = window->image ? chunk->image_bytes : 0;
		if (!window->image)
			return -ENOMEM;
	}
	if (!chunk->data.len || chunk->data.len > window->image_bytes - window->received_bytes)
		return -EPROTO;
	memcpy(window->image + window->received_bytes, chunk->data.data, chunk->data.len);
	window->received_bytes += chunk->data.len;
	return 0;
}

static bool has_whole_image(const struct window *window)
{
	return window->image && window->received_bytes == window->image_bytes;
}

int window_add_span(struct window *window, const Acu__Span *span)
{
	bool is_fast = span->group == ACU__COUNTER_GROUP__FAST_COUNTERS;

	if (!has_whole_image(window) || (uint64_t)span->first + span->count > window->launches->len)
		return -EPROTO;
	for (guint i = 0, next = 0; i < span->count; i++) {
		struct window_launch *launch = launch_at(window, span->first + i);
		const struct device *device = launch->finished.device;
		const struct pass_plan *plan =
			is_fast ? &device->groups[span->group].plan : &device->plan;
		const struct counter_data data = { window->image, window->image_bytes,
						   span->passes >= plan->passes };

		if (i < span->n_is_left_out && span->is_left_out[i])
			continue;

		guint place = next++;
		launch->has_touched_host = !is_fast && data.has_all_passes &&
					   !device->counters->operations->spared_host_memory(
						   device->counters, &data, place);
		if (!is_profiled(launch))
			continue;
		g_free(launch->values);
		launch->values =
			is_fast ? counters_evaluate_fast(device, &data, place, &launch->fingerprint)
				: counters_evaluate(device, &data, place);
		launch->is_unreadable = !launch->values;
		launch->has_touched_host &= !launch->is_unreadable;
		launch->passes = is_fast ? 0 : MIN(span->passes, device->plan.passes);
	}
	/* The image is kept, as fresh pages would slow the next one down. */
	window->received_bytes = 0;
	return 0;
}

static struct source_counters *source_at(const struct window *window, uint32_t place)
{
	if (place >= window->sources->len)
		g_array_set_size(window->sources, place + 1);
	return &g_array_index(window->sources, struct source_counters, place);
}

void window_add_source(struct window *window, uint32_t place, const struct source_counters *source)
{
	if (place < WINDOW_LAUNCHES_MAX)
		source_counters_add(source_at(window, place), source);
}

struct series *window_series(const struct window *window, uint32_t place,
			     const struct device *device)
{
	return place < window->launches->len && launch_at(window, place)->finished.device == device
		       ? &launch_at(window, place)->series
		       : NULL;
}

GArray *window_check_host_access(struct window *window, bool is_one_range)
{
	const struct counter_data data = { window->image, window->image_bytes, false };
	GArray *unproven = g_array_new(false, false, sizeof(uint32_t));

	for (uint32_t i = 0; i < (is_one_range ? 1 : window->launches->len); i++) {
		struct counter_source *counters =
			has_whole_image(window) && window->launches->len
				? launch_at(window, i)->finished.device->counters
				: NULL;

		if (!counters || !counters->operations->spared_host_memory(counters, &data, i))
			g_array_append_val(unproven, i);
	}
	window->received_bytes = 0;
	return unproven;
}

GArray *window_list_host_access_of_replay(const struct window *window)
{
	GArray *places = g_array_new(false, false, sizeof(uint32_t));

	for (uint32_t i = 0; i < window->launches->len; i++)
		if (launch_at(window, i)->has_touched_host)
			g_array_append_val(places, i);
	return places;
}

static bool is_unmatched(const struct window_launch *launch)
{
	return launch->values && !launch->passes && !launch->original &&
	       launch->finished.measurement.launch->rotation;
}

static void match(struct window *window, struct window_launch *launch, bool may_lend)
{
	const struct finished_launch *finished = &launch->finished;

	if (!is_unmatched(launch))
		return;
	launch->original = may_lend
				   ? repeats_match(&window->repeats, finished, &launch->fingerprint,
						   &launch->is_original)
				   : repeats_find(&window->repeats, finished, &launch->fingerprint);
}

/* By place, for g_free(): the launch that is to lend to that one, or 0. */
static guint *choose_lenders(const struct window *window)
{
	guint *lenders = g_new0(guint, window->launches->len);
	g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct lender_candidate));

	for (guint i = 1; i < window->launches->len; i++) {
		const struct window_launch *launch = launch_at(window, i);
		const struct lender_candidate candidate = { i, &launch->finished,
							    &launch->fingerprint };

		if (is_unmatched(launch) &&
		    !repeats_know(&window->repeats, candidate.launch, candidate.fingerprint))
			g_array_append_val(candidates, candidate);
	}
	lenders_choose(candidates, lenders);
	return lenders;
}

GArray *window_find_repeats(struct window *window)
{
	GArray *are_repeats = g_array_new(false, false, sizeof(protobuf_c_boolean));
	g_autofree guint *lenders = choose_lenders(window);

	for (guint i = 0; i < window->launches->len; i++) {
		struct window_launch *launch = launch_at(window, i);

		if (lenders[i])
			match(window, launch_at(window, lenders[i]), true);
		/* A replay begins with empty caches, which only its first launch meets. */
		match(window, launch, i > 0 || window->launches->len == 1);

		protobuf_c_boolean is_repeat = launch->original && !launch->is_original;
		g_array_append_val(are_repeats, is_repeat);
	}
	return are_repeats;
}

GArray *window_durations(const struct window *window)
{
	GArray *durations = g_array_new(false, false, sizeof(uint64_t));

	for (guint i = 0; i < window->launches->len; i++) {
		const struct window_launch *launch = launch_at(window, i);
		uint64_t duration_ns =
			is_profiled(launch)
				? MAX(device_duration_ns(launch->finished.device, launch->values),
				      1)
				: 0;

		g_array_append_val(durations, duration_ns);
	}
	return durations;
}

static void record_replayed(struct window_launch *launch, struct intake *intake)
{
	struct finished_launch *finished = &launch->finished;
	const struct device *device = finished->device;
	g_autofree bool *is_borrowed = launch->original && !launch->passes
					       ? original_lend(launch->original, finished,
							       &launch->fingerprint, launch->values)
					       : NULL;

	finished->passes = launch->passes ? launch->passes : device_fast_plan(device)->passes;
	finished->measurement.counters = launch->values;
	finished->measurement.is_borrowed = is_borrowed;
	finished->series = &launch->series;
	if (is_borrowed || launch->passes == device->plan.passes)
		finished->measurement.missing_reason = "";
	intake_add(intake, *finished, NULL);
}

/* Ahead of all records, as a launch may borrow from a later one. */
static void keep_originals(const struct window *window, const struct recorder *recorder)
{
	uint64_t unannounced = 0;

	for (guint i = 0; i < window->launches->len; i++) {
		const struct window_launch *launch = launch_at(window, i);
		const struct finished_launch *finished = &launch->finished;

		if (launch->is_original)
			original_keep(launch->original, finished,
				      launch->passes == finished->device->plan.passes
					      ? launch->values
					      : NULL,
				      recorder_id_of(recorder, finished) + unannounced);
		unannounced += is_profiled(launch) && !finished->is_announced;
	}
}

static void record_launch(const struct window *window, guint place, struct intake *intake,
			  const Acu__WindowEnd *end)
{
	struct window_launch *launch = launch_at(window, place);
	struct finished_launch *finished = &launch->finished;
	Acu__Launch *own = (Acu__Launch *)finished->measurement.launch;
	struct source_counters *source = source_at(window, place);
	unsigned planned = finished->device->plan.passes;
	bool has_data = end->passes && has_whole_image(window);
	const struct collected collected = {
		.data = { window->image, window->image_bytes, end->passes >= planned },
		.place = place,
		.first_pass = end->first_pass,
		.passes = MIN(end->passes, planned),
		.is_fast = end->group == ACU__COUNTER_GROUP__FAST_COUNTERS,
	};

	if (launch->is_unreadable || (end->passes && !has_data && !launch->values))
		finished->measurement.missing_reason = WHY_UNREADABLE;
	else if (*end->missing_reason)
		finished->measurement.missing_reason = end->missing_reason;
	if (place < end->n_skips_source && end->skips_source[place])
		source_counters_explain(source, WHY_SKIPS_SOURCE);
	source_counters_explain(source, end->source_missing_reason);
	source_counters_explain(source, finished->measurement.missing_reason);
	finished->source = source;
	if (place < end->n_undisturbed_ns)
		finished->undisturbed_ns = end->undisturbed_ns[place];
	if (place < end->n_shared_config_bytes && end->shared_config_bytes[place] >= 0 &&
	    own->resources)
		own->resources->shared_config_bytes = end->shared_config_bytes[place];
	if (launch->values) {
		record_replayed(launch, intake);
		return;
	}
	if (!has_data && finished->undisturbed_ns) {
		own->duration_ns = finished->undisturbed_ns;
		finished->passes = 1;
	}
	intake_add(intake, *finished, has_data ? &collected : NULL);
}

void window_announce(struct window *window, struct intake *intake)
{
	while (window->announced_count < window->launches->len)
		intake_announce(intake, &launch_at(window, window->announced_count++)->finished);
}

void window_record(struct window *window, struct intake *intake, const Acu__WindowEnd *end)
{
	keep_originals(window, intake->session->recorder);
	for (guint i = 0; i < window->launches->len; i++)
		if (is_profiled(launch_at(window, i)))
			record_launch(window, i, intake, end);
	window->announced_count = 0;
	g_array_set_size(window->launches, 0);
	g_array_set_size(window->sources, 0);
	pages_free(window->image, window->image_bytes);
	window->image = NULL;
	window->image_bytes = window->received_bytes = 0;
}
