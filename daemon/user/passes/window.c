#include "daemon/user/passes/window.h"

#include <errno.h>

#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/pages.h"

/* Below this, starting the counters again takes longer than all the passes. */
#define FEW_LAUNCHES 32
#define COSTLY_WINDOWS_BEFORE_HINT 10

static void release_launch(void *data)
{
	message_free((void *)((struct finished_launch *)data)->measurement.launch);
}

void window_init(struct window *window)
{
	*window = (struct window){
		.launches = g_array_new(false, false, sizeof(struct finished_launch)),
		.sources = g_array_new(false, true, sizeof(struct source_counters)),
		.values = g_ptr_array_new_with_free_func(g_free),
	};
	g_array_set_clear_func(window->sources, (GDestroyNotify)source_counters_finish);
	g_array_set_clear_func(window->launches, release_launch);
}

void window_finish(struct window *window)
{
	g_array_unref(window->launches);
	g_array_unref(window->sources);
	g_ptr_array_unref(window->values);
	pages_free(window->image, window->image_bytes);
}

int window_add_launch(struct window *window, const struct finished_launch *launch)
{
	struct finished_launch kept = *launch;

	if (window->launches->len >= REPLAY_WINDOW_MAX || !launch->device->plan.passes ||
	    !launch->device->counters->operations->evaluate)
		return -EPROTO;
	kept.measurement.launch = message_copy(&launch->measurement.launch->base);
	kept.measurement.missing_reason = kept.measurement.launch->missing_reason;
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

static struct source_counters *source_at(struct window *window, uint32_t place)
{
	if (place >= window->sources->len)
		g_array_set_size(window->sources, place + 1);
	return &g_array_index(window->sources, struct source_counters, place);
}

void window_add_source(struct window *window, uint32_t place, const struct source_counters *source)
{
	if (place < REPLAY_WINDOW_MAX)
		source_counters_add(source_at(window, place), source);
}

static bool has_whole_image(const struct window *window)
{
	return window->image && window->received_bytes == window->image_bytes;
}

GArray *window_check_host_access(struct window *window)
{
	const struct counter_data data = { window->image, window->image_bytes, false };
	GArray *unproven = g_array_new(false, false, sizeof(uint32_t));

	for (uint32_t i = 0; i < window->launches->len; i++) {
		struct counter_source *counters =
			g_array_index(window->launches, struct finished_launch, i).device->counters;

		if (!has_whole_image(window) ||
		    !counters->operations->spared_host_memory(counters, &data, i))
			g_array_append_val(unproven, i);
	}
	/* The same image comes again with all its passes, and fresh pages would slow that down. */
	window->received_bytes = 0;
	return unproven;
}

static const struct finished_launch *launch_at(const struct window *window, guint place)
{
	return &g_array_index(window->launches, struct finished_launch, place);
}

bool window_evaluate_one(struct window *window)
{
	const struct counter_data data = { window->image, window->image_bytes, true };
	guint place = window->values->len;

	if (!has_whole_image(window) || place == window->launches->len)
		return false;

	const struct finished_launch *launch = launch_at(window, place);
	g_ptr_array_add(window->values, launch->measurement.launch->is_unprofiled
						? NULL
						: counters_evaluate(launch->device, &data, place));
	return true;
}

static const double *values_at(const struct window *window, guint place)
{
	return place < window->values->len ? window->values->pdata[place] : NULL;
}

GArray *window_durations(struct window *window)
{
	GArray *durations = g_array_new(false, false, sizeof(uint64_t));

	while (window_evaluate_one(window))
		continue;
	for (guint i = 0; i < window->launches->len; i++) {
		const struct finished_launch *launch = launch_at(window, i);
		uint64_t duration_ns =
			launch->measurement.launch->is_unprofiled
				? 0
				: MAX(device_duration_ns(launch->device, values_at(window, i)), 1);

		g_array_append_val(durations, duration_ns);
	}
	return durations;
}

static void hint_at_sampling_cost(const struct window *window, struct intake *intake)
{
	if (window->launches->len < FEW_LAUNCHES &&
	    source_plan_samples_warps(&launch_at(window, 0)->device->source) &&
	    ++intake->costly_windows == COSTLY_WINDOWS_BEFORE_HINT)
		recorder_progress(intake->session->recorder,
				  "This program often pauses between launches, and warp sampling "
				  "then restarts the counters. To go faster, choose launches with "
				  "-k or -c, or set ASIGHT_FEATURE_PC_SAMPLING=0");
}

void window_record(struct window *window, struct intake *intake, const Acu__WindowEnd *end)
{
	bool has_data = end->passes && has_whole_image(window);

	if (has_data && window->launches->len && !intake->across_runs)
		hint_at_sampling_cost(window, intake);
	for (guint i = 0; i < window->launches->len; i++) {
		struct finished_launch launch =
			g_array_index(window->launches, struct finished_launch, i);
		unsigned planned = launch.device->plan.passes;
		const struct collected collected = {
			.data = { window->image, window->image_bytes, end->passes >= planned },
			.place = i,
			.first_pass = end->first_pass,
			.passes = MIN(end->passes, planned),
			.values = values_at(window, i),
		};

		if (launch.measurement.launch->is_unprofiled)
			continue;
		if (end->passes && !has_data)
			launch.measurement.missing_reason = WHY_UNREADABLE;
		else if (*end->missing_reason)
			launch.measurement.missing_reason = end->missing_reason;
		source_counters_explain(source_at(window, i), end->source_missing_reason);
		source_counters_explain(source_at(window, i), launch.measurement.missing_reason);
		launch.source = source_at(window, i);
		intake_add(intake, launch, has_data ? &collected : NULL);
	}
	window_finish(window);
	window_init(window);
}
