#include "client/run/request.h"

#include "proto/message.h"
#include "proto/protocol.h"

static bool needs_counters(const char *metric)
{
	return !g_str_equal(metric, "ppu__time_duration.sum") &&
	       !g_str_has_prefix(metric, "launch__") && !g_str_has_prefix(metric, ATTRIBUTE_PREFIX);
}

/* Starting the counters takes a second and the device's lease. Timing takes neither. */
static bool can_do_with_timing(const Acu__Settings *settings, const GPtrArray *metrics)
{
	for (guint i = 0; i < metrics->len; i++)
		if (needs_counters(metrics->pdata[i]))
			return false;
	return settings->counter_access == ACU__SETTINGS__COUNTER_ACCESS__ACCESS_AUTO &&
	       settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__KERNEL &&
	       !settings->flush_caches && !settings->count_instructions && !settings->sample_warps;
}

Acu__SessionRequest *request_make(const Acu__Settings *settings, const struct selection *selection,
				  const struct section_library *library)
{
	g_autoptr(GPtrArray) required = g_ptr_array_new();
	Acu__SessionRequest request = ACU__SESSION_REQUEST__INIT;
	Acu__Settings own = *settings;

	request.protocol = PROTOCOL_VERSION;
	request.settings = &own;
	if (!selection)
		return message_copy(&request.base);

	const struct metric_list *metrics = &selection->all;
	if (can_do_with_timing(settings, metrics->names)) {
		own.counter_access = ACU__SETTINGS__COUNTER_ACCESS__ACCESS_NONE;
		own.needs_no_counters = true;
	}
	for (guint i = 0; i < metrics->names->len; i++)
		if (!g_ptr_array_find_with_equal_func(metrics->optional, metrics->names->pdata[i],
						      g_str_equal, NULL))
			g_ptr_array_add(required, metrics->names->pdata[i]);
	request.n_metrics = required->len;
	request.metrics = (char **)required->pdata;
	request.n_optional_metrics = metrics->optional->len;
	request.optional_metrics = (char **)metrics->optional->pdata;
	request.n_definitions = library->definitions.list->len;
	request.definitions = (Acu__MetricDefinition **)library->definitions.list->pdata;
	return message_copy(&request.base);
}

void request_name_command(Acu__SessionRequest *request, char **command)
{
	g_autofree char *line = g_strjoinv(" ", command);

	request->command = strndup(line, STATUS_COMMAND_MAX_BYTES);
}
