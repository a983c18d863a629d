#include "client/session/settings.h"

#include "proto/message.h"
#include "proto/support/failure.h"

static bool read_devices(const char *list, GArray *indices, GError **error)
{
	g_auto(GStrv) items = g_strsplit(list ? list : "", ",", -1);

	for (char **item = items; *item; item++) {
		guint64 index;

		if (!*g_strstrip(*item))
			continue;
		if (!g_ascii_string_to_unsigned(*item, 10, 0, UINT32_MAX, &index, NULL))
			return fail(error, "--devices takes numbers from 0 up, not '%s'.", *item);
		g_array_append_vals(indices, &(uint32_t){ index }, 1);
	}
	return !list || indices->len || fail(error, "--devices names nothing.");
}

Acu__Settings *settings_from_options(const struct options *options, GError **error)
{
	g_autoptr(GArray) devices = g_array_new(false, false, sizeof(uint32_t));
	Acu__Settings settings = ACU__SETTINGS__INIT;

	if (!read_devices(options->devices, devices, error))
		return NULL;
	settings.wait_for_profiler_start = !options->profile_from_start;
	settings.replay_window = options->replay_window;
	settings.flush_caches = options->cache_control == CACHE_CONTROL_ALL;
	settings.n_devices = devices->len;
	settings.devices = (uint32_t *)devices->data;
	return message_copy(&settings.base);
}
