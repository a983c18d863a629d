#include "daemon/worker/window.h"

#include <errno.h>

#include "proto/message.h"
#include "proto/protocol.h"
#include "proto/support/pages.h"

static void release_launch(void *data)
{
	message_free((void *)((struct finished_launch *)data)->measurement.launch);
}

void window_init(struct window *window)
{
	*window = (struct window){ .launches = g_array_new(false, false,
							   sizeof(struct finished_launch)) };
	g_array_set_clear_func(window->launches, release_launch);
}

void window_finish(struct window *window)
{
	g_array_unref(window->launches);
	pages_free(window->image, window->image_bytes);
}

int window_add_launch(struct window *window, const struct finished_launch *launch)
{
	struct finished_launch kept = *launch;

	if (window->launches->len >= REPLAY_WINDOW_MAX || !launch->device->plan.passes ||
	    !launch->device->counters->operations->evaluate)
		return -EPROTO;
	kept.measurement.launch = message_copy(&launch->measurement.launch->base);
	g_array_append_val(window->launches, kept);
	return 0;
}

int window_add_counters(struct window *window, const Acu__CounterChunk *chunk)
{
	if (!window->image) {
		if (!chunk->image_bytes || chunk->image_bytes > COUNTER_IMAGE_MAX_BYTES)
			return -EPROTO;
		window->image = pages_allocate(chunk->image_bytes);
		if (!window->image)
			return -ENOMEM;
		window->image_bytes = chunk->image_bytes;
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
	pages_free(window->image, window->image_bytes);
	*window = (struct window){ .launches = window->launches };
	return unproven;
}

void window_record(struct window *window, struct recorder *recorder, unsigned passes,
		   const char *shortfall)
{
	bool has_data = passes && has_whole_image(window);

	for (guint i = 0; i < window->launches->len; i++) {
		struct finished_launch launch =
			g_array_index(window->launches, struct finished_launch, i);
		if (launch.measurement.launch->is_passenger)
			continue;

		const struct device *device = launch.device;
		const struct counter_data data = { window->image, window->image_bytes,
						   passes >= device->plan.passes };
		double *values = g_new(double, evaluator_counters(device->evaluator)->len);

		launch.measurement.shortfall = shortfall;
		if (has_data &&
		    device->counters->operations->evaluate(device->counters, &data, i, values)) {
			launch.measurement.counters = values;
			launch.passes = passes;
		} else if (passes) {
			launch.measurement.shortfall = "the counter data could not be read";
		}
		recorder_kernel(recorder, &launch);
		g_free(values);
	}
	window_finish(window);
	window_init(window);
}
