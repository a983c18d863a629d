#include "client/session/settings.h"

#include "client/filters/filter_options.h"
#include "proto/message.h"

Acu__Settings *settings_from_options(const struct options *options, GError **error)
{
	Acu__Settings settings = ACU__SETTINGS__INIT;

	settings.filter = filter_from_options(options, error);
	if (!settings.filter)
		return NULL;
	settings.ignore_profiler_calls = options->ignore_profiler_calls;
	settings.wait_for_profiler_start =
		!options->profile_from_start && !options->ignore_profiler_calls;
	settings.track_ranges =
		options->track_ranges || settings.filter->n_includes || settings.filter->n_excludes;
	settings.replay_window = options->replay_window;
	settings.flush_caches = options->cache_control == CACHE_CONTROL_ALL;

	Acu__Settings *copy = message_copy(&settings.base);
	message_free(settings.filter);
	return copy;
}
