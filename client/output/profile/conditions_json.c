#include "client/output/profile/conditions_json.h"

#include "client/cli/options.h"

static void put_settings(struct json_writer *json, const Acu__Settings *settings)
{
	g_auto(GStrv) modes = g_strsplit(REPLAY_MODE_NAMES, "|", -1);
	unsigned mode = settings->replay_mode;

	json_open(json, "settings", "{");
	json_string(json, "replay_mode", mode < g_strv_length(modes) ? modes[mode] : "unknown");
	json_count(json, "replay_window", settings->replay_window);
	json_flag(json, "flush_caches", settings->flush_caches);
	json_flag(json, "lock_clocks", settings->lock_clocks);
	json_close(json, "}");
}

/* Returns whether there are readings. The caller closes the object. */
static bool open_gauge(struct json_writer *json, const char *key, const struct gauge_span *span)
{
	json_open(json, key, "{");
	if (span->count)
		json_count(json, "samples", span->count);
	else
		json_string(json, "absent",
			    span->absence ? span->absence : "the report has no reading of it");
	return span->count;
}

static void put_frequency(struct json_writer *json, const char *key, const struct gauge_span *span)
{
	if (open_gauge(json, key, span)) {
		json_number(json, "minimum", span->least);
		json_number(json, "maximum", span->greatest);
	}
	json_close(json, "}");
}

static void put_clocks(struct json_writer *json, const struct clock_summary *clocks)
{
	json_open(json, "clocks", "{");
	put_frequency(json, "core_mhz", &clocks->core_mhz);
	put_frequency(json, "memory_mhz", &clocks->memory_mhz);
	if (open_gauge(json, "throttling", &clocks->throttles)) {
		json_open(json, "throttled", "{");
		for (unsigned i = 0; i < THROTTLE_COUNT; i++)
			if (clocks->throttled_counts[i])
				json_count(json, throttle_cause(i), clocks->throttled_counts[i]);
		json_close(json, "}");
	}
	json_close(json, "}}");
}

static void put_device(struct json_writer *json, const Acu__Device *device,
		       const struct clock_summary *clocks)
{
	json_open(json, NULL, "\n{");
	json_count(json, "index", device->index);
	json_string(json, "name", device->name);
	json_string(json, "uuid", device->uuid);
	json_string(json, "backend", device->backend);
	json_string(json, "chip", device->chip);
	json_string(json, "route", device->route);
	json_count(json, "passes", device->passes);
	put_clocks(json, clocks);
	json_open(json, "attributes", "{");
	for (size_t i = 0; i < device->n_attributes; i++)
		json_number(json, device->attributes[i]->name, device->attributes[i]->value);
	json_close(json, "}");
	json_open(json, "approximate", "{");
	for (size_t i = 0; i < device->n_columns; i++)
		if (*device->columns[i]->approximate && !*device->columns[i]->unavailable)
			json_string(json, device->columns[i]->name,
				    device->columns[i]->approximate);
	json_close(json, "}}");
}

void conditions_json_put(struct json_writer *json, const struct report *report)
{
	if (report->session->settings)
		put_settings(json, report->session->settings);
	conditions_json_put_devices(json, report);
}

void conditions_json_put_devices(struct json_writer *json, const struct report *report)
{
	const GPtrArray *devices = report->devices;

	json_open(json, "devices", "[");
	for (guint i = 0; i < devices->len; i++)
		put_device(json, devices->pdata[i], report_clocks(report, devices->pdata[i]));
	json_close(json, "\n]");
}

void conditions_json_put_origin(struct json_writer *json, const struct report *report)
{
	const Acu__Session *session = report->session;

	json_string(json, "tool_version", session->tool_version);
	json_strings(json, "command", session->command, session->n_command);
	json_string(json, "host", session->host);
	json_job(json, session->job);
	json_count(json, "started_unix_us", session->started_unix_us);
}

void conditions_json_put_outcome(struct json_writer *json, const struct report *report)
{
	const GPtrArray *notes = report->notes;
	g_autofree char *why_partial = report_why_partial(report);

	json_open(json, "notes", "[");
	for (guint i = 0; i < notes->len; i++)
		json_string(json, NULL, ((Acu__Note *)notes->pdata[i])->text);
	json_close(json, "]");
	json_string(json, "partial", why_partial);
}
