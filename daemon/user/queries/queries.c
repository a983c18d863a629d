#include "daemon/user/queries/queries.h"

#include "config.h"
#include "daemon/user/devices/device.h"
#include "daemon/user/metrics/suggestion.h"
#include "proto/message.h"
#include "proto/replay_mode.h"
#include "proto/support/failure.h"
#include "proto/support/layout.h"

/* A chip with no device behind it, as far as a session would get with one. */
struct chip {
	struct backend_setup usable;
	const char *name;
};

/* An empty name means the first that this machine has. */
static bool chip_find(struct chip *chip, const char *name, GError **error)
{
	g_autoptr(GString) reasons = g_string_new(NULL);

	for (const struct backend *const *backend = backends; *backend; backend++) {
		g_autoptr(GError) why = NULL;

		if (!(*backend)->find_chip)
			continue;
		chip->usable = (struct backend_setup){ .backend = *backend };
		chip->name = (*backend)->find_chip(&chip->usable, name, &why);
		if (chip->name)
			return true;
		g_string_append_printf(reasons, "%s%s", reasons->len ? "; " : "", why->message);
	}
	return fail(error, "There is no catalogue for chip '%s' (%s).", name, reasons->str);
}

/* For device_destroy(). The device refers to `request`. */
static struct device *chip_model_device(const struct chip *chip, const Acu__SessionRequest *request,
					Acu__Settings__CounterAccess access)
{
	Acu__DeviceReport report = ACU__DEVICE_REPORT__INIT;
	Acu__SamplingAnswer consent = ACU__SAMPLING_ANSWER__INIT;
	struct route_question route = { &chip->usable, &report, access, NULL };

	report.chip = (char *)chip->name;
	report.can_count_device_wide = true;
	if (chip->usable.backend->why_no_catalogue)
		report.counter_refusal = (char *)chip->usable.backend->why_no_catalogue;
	if (route_needs_inspection(&route))
		route.inspection = &consent;
	return device_create(&route, (struct device_place){ .link_count = -1 }, request);
}

/* The device refers to `request`. */
static struct device *model_device(const struct chip *chip, const Acu__CatalogueQuery *query,
				   Acu__SessionRequest *request)
{
	request->n_definitions = query->n_definitions;
	request->definitions = query->definitions;
	return chip_model_device(chip, request,
				 query->is_device_wide
					 ? ACU__SETTINGS__COUNTER_ACCESS__ACCESS_DEVICE
					 : ACU__SETTINGS__COUNTER_ACCESS__ACCESS_CONTEXT);
}

static uint32_t count_passes(const struct chip *chip, const Acu__CatalogueQuery *query,
			     const Acu__MetricList *list)
{
	Acu__SessionRequest request = ACU__SESSION_REQUEST__INIT;

	request.n_optional_metrics = list->n_names;
	request.optional_metrics = list->names;

	struct device *device = model_device(chip, query, &request);
	/* Without any counters, one pass gives all that there is. */
	uint32_t passes = device->counters || device->backend->why_no_catalogue
				  ? MAX(device->plan.passes, 1)
				  : 0;
	device_destroy(device);
	return passes;
}

static void add_column(GPtrArray *columns, const struct device *device, const char *stem,
		       const char *suffix)
{
	g_autofree char *name = g_strconcat(stem, suffix, NULL);
	struct metric metric = *resolver_find(device->resolver, name);

	/* These depend on the single device, not on its chip. */
	if (metric.kind == METRIC_UNAVAILABLE && metric.needs_device)
		metric.why_unavailable = NULL;
	g_ptr_array_add(columns, metric_to_column(&metric));
}

static void add_name(GPtrArray *columns, const struct device *device, const char *name)
{
	g_autoptr(GPtrArray) suffixes = g_ptr_array_new();

	if (device->counters && !strchr(name, '.'))
		device->counters->operations->list_suffixes(device->counters, name, suffixes);
	for (guint i = 0; i < suffixes->len; i++)
		add_column(columns, device, name, suffixes->pdata[i]);
	if (!suffixes->len)
		add_column(columns, device, name, "");
}

static void add_native(GPtrArray *columns, const struct device *device)
{
	g_autoptr(GPtrArray) stems = g_ptr_array_new();

	for (size_t i = 0; i < LAUNCH_METRIC_COUNT; i++)
		add_column(columns, device, launch_metrics[i].name, "");
	if (device->counters)
		device->counters->operations->list_stems(device->counters, stems);
	for (guint i = 0; i < stems->len; i++) {
		const char *suffix = suggestion_usual_suffix(device->counters, stems->pdata[i]);

		if (suffix)
			add_column(columns, device, stems->pdata[i], suffix);
	}
}

static Acu__Catalogue *describe(const struct chip *chip, const Acu__CatalogueQuery *query,
				const struct device *device)
{
	g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) passes = g_array_new(false, false, sizeof(uint32_t));
	Acu__Catalogue catalogue = ACU__CATALOGUE__INIT;

	for (size_t i = 0; i < query->n_names; i++)
		add_name(columns, device, query->names[i]);
	if (query->with_native)
		add_native(columns, device);
	for (size_t i = 0; i < query->n_lists; i++)
		g_array_append_vals(passes,
				    &(uint32_t){ count_passes(chip, query, query->lists[i]) }, 1);
	catalogue.chip = (char *)chip->name;
	catalogue.n_columns = columns->len;
	catalogue.columns = (Acu__Column **)columns->pdata;
	catalogue.n_passes = passes->len;
	catalogue.passes = (uint32_t *)passes->data;
	return message_copy(&catalogue.base);
}

Acu__Catalogue *catalogue_answer(const Acu__CatalogueQuery *query, GError **error)
{
	Acu__SessionRequest request = ACU__SESSION_REQUEST__INIT;
	struct chip chip;
	Acu__Catalogue *catalogue = NULL;

	if (!chip_find(&chip, query->chip, error))
		return NULL;

	struct device *device = model_device(&chip, query, &request);
	if (device->counters || device->backend->why_no_catalogue)
		catalogue = describe(&chip, query, device);
	else
		failure_set(error, "%s.", device->why_no_counters);
	device_destroy(device);
	return catalogue;
}

struct dry_run {
	/* Without its filter, as --devices does not speak of chips. */
	Acu__SessionRequest request;
	/* Of Acu__ChipPlan, and of strings. */
	GPtrArray *chips;
	GPtrArray *warnings;
};

static void warn_of_gaps(struct dry_run *dry_run, const struct device *device)
{
	struct counter_source *counters = device->counters;
	bool needs_merging =
		device->plan.passes > 1 &&
		(replay_mode_reruns(dry_run->request.settings->replay_mode) ||
		 dry_run->request.settings->replay_mode == ACU__SETTINGS__REPLAY_MODE__ROTATE);
	const char *why = needs_merging ? counters->operations->why_no_merging(counters) : NULL;

	if (why)
		g_ptr_array_add(dry_run->warnings,
				g_strdup_printf("Each launch would get one pass: %s.", why));
	for (guint i = 0; i < device->unavailable->len; i++) {
		const struct metric *metric = device->unavailable->pdata[i];

		if (metric->is_mistake)
			g_ptr_array_add(dry_run->warnings,
					g_strdup_printf("Metric %s would be left out on %s: %s.",
							metric->name, device->backend->name,
							metric->why_unavailable));
	}
}

static void add_chip(struct dry_run *dry_run, const struct chip *chip)
{
	struct device *device = chip_model_device(chip, &dry_run->request,
						  dry_run->request.settings->counter_access);
	Acu__ChipPlan entry = ACU__CHIP_PLAN__INIT;

	entry.backend = (char *)device->backend->name;
	entry.chip = (char *)chip->name;
	entry.route = (char *)device_route(device);
	if (!device->plan.passes)
		entry.why_no_route = device->counters ? WHY_NONE_NEEDED : device->why_no_counters;
	entry.passes = MAX(device->plan.passes, 1);
	entry.runs = replay_mode_reruns(dry_run->request.settings->replay_mode)
			     ? device_runs_needed(device)
			     : 1;
	g_ptr_array_add(dry_run->chips, message_copy(&entry.base));
	warn_of_gaps(dry_run, device);
	device_destroy(device);
}

static void add_backend(struct dry_run *dry_run, const struct backend_setup *usable)
{
	Acu__ChipPlan entry = ACU__CHIP_PLAN__INIT;
	g_autoptr(GError) why = NULL;
	struct chip chip = { *usable, "" };

	if (usable->backend->find_chip)
		chip.name = usable->backend->find_chip(&chip.usable, "", &why);
	if (chip.name) {
		add_chip(dry_run, &chip);
		return;
	}
	entry.backend = (char *)usable->backend->name;
	entry.route = "none";
	entry.why_no_route = why->message;
	entry.passes = entry.runs = 1;
	g_ptr_array_add(dry_run->chips, message_copy(&entry.base));
}

Acu__DryRunAnswer *dry_run_make(const Acu__DryRun *question, GError **error)
{
	g_autoptr(GPtrArray) chips = g_ptr_array_new_with_free_func(message_free);
	g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
	struct dry_run dry_run = { *question->request, chips, warnings };
	Acu__Settings settings = *question->request->settings;
	Acu__DryRunAnswer answer = ACU__DRY_RUN_ANSWER__INIT;
	Acu__DryRunAnswer *copy = NULL;
	struct platform platform;
	struct chip chip;

	settings.filter = &(Acu__Filter)ACU__FILTER__INIT;
	dry_run.request.settings = &settings;
	platform_init(&platform);
	if (*question->chip ? chip_find(&chip, question->chip, error)
			    : platform_probe(&platform, error)) {
		if (*question->chip)
			add_chip(&dry_run, &chip);
		for (guint i = 0; i < platform.usable->len; i++)
			add_backend(&dry_run, platform.usable->pdata[i]);
		answer.n_chips = chips->len;
		answer.chips = (Acu__ChipPlan **)chips->pdata;
		answer.n_warnings = warnings->len;
		answer.warnings = (char **)warnings->pdata;
		answer.n_unusable = platform.absent->len;
		answer.unusable = (char **)platform.absent->pdata;
		copy = message_copy(&answer.base);
	}
	platform_finish(&platform);
	return copy;
}

Acu__Diagnosis *diagnosis_make(const Acu__Rights *rights)
{
	g_autoptr(GPtrArray) probes = g_ptr_array_new_with_free_func(message_free);
	g_autoptr(GHashTable) served_runtimes = g_hash_table_new(g_str_hash, g_str_equal);
	g_autofree char *agent = layout_find(LAYOUT_AGENT, NULL);
	Acu__Diagnosis diagnosis = ACU__DIAGNOSIS__INIT;

	for (const struct backend *const *backend = backends; *backend; backend++) {
		Acu__BackendProbe probe = ACU__BACKEND_PROBE__INIT;
		g_autoptr(GError) why = NULL;
		struct backend_setup setup;

		if (g_hash_table_contains(served_runtimes, (*backend)->runtime))
			continue;
		probe.is_broken = backend_probe(*backend, &setup, &why) >= BACKEND_INCOMPLETE;
		probe.name = (char *)(*backend)->name;
		probe.why_unusable = why ? why->message : NULL;
		probe.driver_library = (char *)setup.driver_library;
		probe.tools_library = (char *)setup.tools_library;
		g_ptr_array_add(probes, message_copy(&probe.base));
		if (!why)
			g_hash_table_add(served_runtimes, (char *)(*backend)->runtime);
	}
	diagnosis.version = ACU_VERSION;
	diagnosis.rights = (Acu__Rights *)rights;
	diagnosis.agent_library = agent;
	diagnosis.n_backends = probes->len;
	diagnosis.backends = (Acu__BackendProbe **)probes->pdata;
	return message_copy(&diagnosis.base);
}
